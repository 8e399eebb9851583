import json
import random

import pytest
from support import reader

from infold import markers
from infold.folders import router
from infold.folders.protocol import Allowance, Context, Shown
from infold.wire.model import Call

LINES = [f"    total_{n} = compute(values[{n}], scale={n * 7})" for n in range(120)]
READ = Call("", "Read", {"file_path": "/repo/src/app.py"})


def plain(lines):
    return "".join(f"{line}\n" for line in lines)


def numbered(lines, first=1, form="{:6}\t{}"):
    return plain(form.format(n, line) for n, line in enumerate(lines, first))


def fold(text, shown, call=READ, allowance=None):
    return router.fold(text, Context(markers.id_of(text), call, allowance=allowance), shown, router.built_in())


def seen(text, call=READ, key="k", **more):
    return Shown(key, call, text, text, **more)


@pytest.mark.parametrize("seed", range(40))
def test_each_reference_resolves_to_exactly_the_text_that_it_replaced(seed):
    """Few names and much copied code, so that a careless reference would fit several places."""
    rng = random.Random(seed)
    lines, shown, earlier = list(LINES), [], []
    for turn in range(10):
        at, copied = rng.randrange(len(lines)), rng.randrange(len(lines))
        new = rng.choice([[f"    changed({turn})"], lines[copied : copied + 12] * rng.randint(1, 3), ["", "}\r"]])
        lines[at : at + rng.randrange(4)] = new
        start = rng.randrange(40)
        wanted = rng.choice([lines[start:], lines[start : start + 25], ["nothing to show"]])
        is_numbered = rng.random() < 0.5
        text = numbered(wanted, start + 1) if is_numbered else plain(wanted)
        call = Call(str(turn), "Read", {"file_path": rng.choice("ab")})

        view = fold(text, shown, call).text
        understood = reader.read(view, earlier)
        assert [line for _, line in understood] == wanted
        if is_numbered:
            assert [number for number, _ in understood] == list(range(start + 1, start + 1 + len(wanted)))
        earlier.append((f"Read {call.arguments['file_path']}", view))
        shown.append(Shown(str(turn), call, text, view))
    assert any("same as" in view for _, view in earlier)


def test_a_reread_after_an_edit_shows_just_what_changed():
    edited = [*LINES[:50], "    added = 1", "    more = 2", *LINES[51:]]
    text = numbered(edited)
    folded, id = fold(text, [seen(numbered(LINES))]), markers.id_of(text)
    assert folded.text == (
        f"[infold {id}: same as lines 1-50 of the previous Read src/app.py]\n"
        "    51\t    added = 1\n"
        "    52\t    more = 2\n"
        "[infold: same as lines 52-120 there, here 53-121]\n"
    )
    assert (folded.refers, folded.omits) == (("k",), False)


def test_the_lines_to_unfold_are_given_where_the_files_numbers_differ():
    text = "Exit code 1\n" + numbered(LINES)
    assert "unfold" not in fold(text, [seen(text)]).text
    assert fold(text, [seen(text)], allowance=Allowance()).text.endswith("; or unfold lines 2-121]\n")


@pytest.mark.parametrize("form", ["{:6}→{}", "{}\t{}", "{}:{}", "{}: {}", "{:05}| {}", "src/app.py-{}-{}"])
def test_any_prefix_is_seen_through(form):
    header = "<content>\n" if ": " in form else "top\n"
    top, reference = fold(header + numbered(LINES, 95, form), [seen(plain(LINES))]).text.splitlines()
    assert top == header.strip()
    assert "same as all 120 lines of the previous Read src/app.py, here 95-214" in reference


def test_lines_whose_numbers_were_thinned_are_still_known_by_them():
    text = numbered(LINES)
    first = Shown("k", READ, text, fold(text, []).text)
    again = fold(numbered(LINES[32:57], 33), [first]).text
    assert again.endswith(": same as lines 33-57 of the previous Read src/app.py]\n")


def test_a_diff_refers_to_what_the_agent_wrote():
    write = Call("2", "Write", {"file_path": "app.py", "content": plain(LINES)})
    diff = "diff --git a/app.py b/app.py\n@@ -1 +1,120 @@\n-old\n" + plain(f"+{line}" for line in LINES)
    view = fold(diff, [seen(plain(LINES), write, is_argument=True)], Call("3", "Bash", {"command": "git diff"})).text
    assert "\n-old\n" in view
    assert view.endswith("of your input to Write app.py, here each after '+']\n")


def test_other_indentation_is_not_a_repeat():
    text = plain(f"\t{line}" for line in LINES)
    assert fold(text, [seen(plain(LINES))]).text == text


def test_text_that_is_not_in_view_is_never_referred_to():
    text = plain(LINES)
    reference = fold(text, [seen(text)]).text
    assert fold(text, []).text == text
    assert fold(text, [Shown("k", READ, text, reference)]).text == text
    assert fold(text, [Shown("k", READ, text, markers.gap(markers.id_of(text), 1, 120))]).text == text


def test_of_several_reads_of_one_file_the_marker_says_which():
    first, second = numbered(LINES[:60]), numbered(LINES[60:], 61)
    shown = [Shown("k", READ, first, fold(first, []).text), seen(second, Call("2", READ.name, READ.arguments), "j")]
    folded = fold(numbered(LINES), shown, Call("3", READ.name, READ.arguments))
    assert f"lines 1-60 of Read src/app.py ({markers.id_of(first)})]" in folded.text
    assert "lines 61-120 of the previous Read src/app.py]" in folded.text
    assert folded.refers == ("k", "j")


@pytest.mark.parametrize("ids", [("1", "2", "3"), ("", "", ""), ("call_0",) * 3])
def test_a_short_run_in_between_is_the_previous_one(ids):
    failing, passing, again = (Call(id, "Bash", {"command": "make check"}) for id in ids)
    view = fold(plain(LINES), [seen(plain(LINES), failing), seen("ok", passing, "j")], again).text
    assert view.endswith("to “total_119 = compute…” of the earlier `make check`]\n")


def test_numbers_that_two_files_of_one_result_share_name_no_place():
    both = Call("2", "Bash", {"command": "nl a.py; nl b.py"})
    view = fold(plain(LINES[60:]), [seen(numbered(LINES[:60]) + numbered(LINES[60:]), both)]).text
    assert "same as 60 lines “total_60 = compute…” to" in view


def test_what_an_edit_echoes_refers_to_that_edit():
    edit = Call("2", "Edit", {"file_path": "app.py", "new_string": plain(LINES)})
    view = fold(numbered(LINES), [seen(plain(LINES), edit, is_argument=True)], edit).text
    assert "of your input to this call" in view


def test_a_new_hit_stays_under_its_path():
    search = Call("2", "Grep", {"pattern": "compute"})
    hits = [f"src/file_{n // 10}.py:{n * 3 + 1}:{line}" for n, line in enumerate(LINES[:40])]
    first = fold(plain(hits), [], search).text
    view = fold(plain([*hits, "src/file_3.py:900:new = compute()"]), [seen(first, search)], search).text
    assert "same as" in view
    assert "src/file_3.py" in view.splitlines()
    assert "900:new = compute()" in view.splitlines()


def screen(failed=-1):
    return "Refreshing run status\n" + plain(f"{'X' if n == failed else '*'} job {n}: {LINES[n]}" for n in range(30))


def test_a_polled_screen_shows_what_changed():
    poll = Call("2", "write_stdin", {"session_id": 1})
    view = fold(screen(failed=12), [seen(screen(), poll)], poll).text
    assert "X job 12" in view
    assert len(view) < len(screen()) / 3


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("allowance", [None, Allowance()])
def test_many_screens_in_one_result_keep_a_line_that_only_one_had(seed, allowance):
    rng = random.Random(seed)
    lines = (screen() * 12 + screen(failed=3) * 9).splitlines()
    lines.insert(rng.randrange(len(lines)), "runner lost contact")
    view = fold(plain(lines), [], Call("2", "wait", {}), allowance).text
    assert "runner lost contact" in view
    assert "X job 3" in view
    assert len(view) < len(screen()) * 4


@pytest.mark.parametrize("stamp", ["2026-03-01 09:15:02", "09:15:02"])
def test_a_year_or_an_hour_is_not_taken_for_a_line_number(stamp):
    line = f"{stamp} " + " ".join(f"word{n}" for n in range(80))
    assert f"same as line “{stamp[:8]}" in fold(plain([line, "new"]), [seen(plain(["old", line]))]).text


def test_a_place_in_a_view_with_gaps_needs_no_counting():
    view = plain(["[infold lines 1-70]", *LINES[:30]])
    assert "30 lines “total_0 = compute…” to “total_29 = compute…” of" in fold(plain(LINES[:30]), [seen(view)]).text


def test_a_report_that_comes_twice_stays_whole_once():
    report = "Findings\n" + plain(LINES)
    waited = seen(json.dumps({"status": {"a1": {"completed": report}}}), Call("2", "wait_agent", {}))
    text, close = json.dumps({"previous_status": {"completed": report}}), Call("3", "close_agent", {})
    folded = fold(text, [waited], close)
    assert folded.text.endswith("…” in the earlier wait_agent]}}")
    assert (folded.refers, folded.omits) == (("k",), False)

    corrected = seen(json.dumps({"completed": report + "But not on Windows."}), waited.call, "j")
    assert fold(text, [corrected], close).text == text
    assert fold(text, [waited, corrected], close).text == text
