import random
import re

import pytest

from infold import markers
from infold.folders import router
from infold.folders.protocol import Allowance, Context, Shown
from infold.wire.model import Call

LINES = [f"    total_{n} = compute(values[{n}], scale={n * 7})" for n in range(120)]
READ = Call("1", "Read", {"file_path": "/repo/src/app.py"})
REFERENCE = re.compile(
    r"\[infold(?: \w+)?: same as (?P<text>text )?lines? (?P<first>\d+)(?:-(?P<last>\d+))? "
    r"(?:above(?:, over and over for (?P<total>\d+) lines)?|there|of the previous Read (?P<name>\w+))"
    r"(?:, here (?P<number>\d+)-\d+|(?P<bare>, without their prefixes))?\]"
)


def plain(lines):
    return "".join(f"{line}\n" for line in lines)


def numbered(lines, first=1, form="{:6}\t{}"):
    return plain(form.format(n, line) for n, line in enumerate(lines, first))


def fold(text, shown, call=READ, allowance=None):
    return router.fold(text, Context(markers.id_of(text), call, allowance=allowance), shown, router.built_in())


def seen(text, call=READ, key="k", **more):
    return Shown(key, call, text, text, **more)


def decode(view, earlier):
    """Follows each marker as a reader would, from its words and the earlier views alone."""
    lines, source = [], None
    for line in view.split("\n"):
        if not (says := REFERENCE.fullmatch(line)):
            lines.append(line)
            continue
        source = earlier[says["name"]] if says["name"] else source if " there" in line else view
        first, last, there = int(says["first"]), int(says["last"] or says["first"]), source.split("\n")
        by_number = {int(one.split("\t")[0]): one for one in there if re.match(r" *\d+\t", one)}
        run = there[first - 1 : last] if says["text"] else [by_number[n] for n in range(first, last + 1)]
        assert "[infold" not in "".join(run)
        if says["total"]:
            run = (run * int(says["total"]))[: int(says["total"])]
        if says["number"] or says["bare"]:
            run = [re.sub(r"^ *\d+\t", "", one) for one in run]
        lines += numbered(run, int(says["number"])).split("\n")[:-1] if says["number"] else run
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(40))
def test_any_series_of_edits_and_reads_decodes_from_the_markers(seed):
    rng = random.Random(seed)
    lines, shown, views = list(LINES), [], {}
    for turn in range(8):
        at, copied = rng.randrange(len(lines)), rng.randrange(len(lines))
        new = rng.choice([[f"    changed({turn})"], lines[copied : copied + 12] * rng.randint(1, 3), ["", "}\r"]])
        lines[at : at + rng.randrange(4)] = new
        start = rng.randrange(40)
        text = rng.choice([plain(lines[start:]), numbered(lines[start:], start + 1)])
        call = Call(str(turn), "Read", {"file_path": f"f{turn}"})
        view = fold(text, shown, call).text
        assert decode(view, views) == text
        assert not turn or len(view) < len(text)
        views[f"f{turn}"] = view
        shown.append(Shown(str(turn), call, text, view))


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


def test_unfolding_is_mentioned_only_when_it_is_on_offer():
    text = "Exit code 1\n" + numbered(LINES)
    assert "unfold" not in fold(text, [seen(text)]).text
    assert fold(text, [seen(text)], allowance=Allowance()).text.endswith("; or unfold lines 2-121]\n")


@pytest.mark.parametrize("form", ["{:6}→{}", "{}\t{}", "{}:{}", "{}: {}", "{:05}| {}", "src/app.py-{}-{}"])
def test_any_prefix_is_seen_through_and_the_first_line_stays_to_find_the_place_by(form):
    text = numbered(LINES, 95, form)
    header = "<content>\n" if ": " in form else "top\n"
    top, first, reference = fold(header + text, [seen(plain(LINES))]).text.splitlines()
    assert (top, first) == (header.strip(), text.splitlines()[0])
    assert "same as text lines 2-120 of the previous Read src/app.py, here 96-214" in reference


def test_a_diff_refers_to_what_the_agent_wrote():
    write = Call("2", "Write", {"file_path": "app.py", "content": plain(LINES)})
    diff = "diff --git a/app.py b/app.py\n@@ -1 +1,120 @@\n-old\n" + plain(f"+{line}" for line in LINES)
    view = fold(diff, [seen(plain(LINES), write, is_argument=True)], Call("3", "Bash", {"command": "git diff"})).text
    assert "\n-old\n" in view
    assert view.endswith("of your input to the previous Write app.py, here each after '+']\n")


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
    other = Call("2", READ.name, READ.arguments)
    shown = [seen(numbered(LINES[:60])), seen(numbered(LINES[60:], 61), other, "j")]
    folded = fold(numbered(LINES), shown)
    assert "lines 1-60 of the first Read src/app.py]" in folded.text
    assert "lines 61-120 of the previous Read src/app.py]" in folded.text
    assert folded.refers == ("k", "j")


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
    assert "same as text line 2 of" in fold(plain([line, "new"]), [seen(plain(["old", line]))]).text


def test_a_place_in_a_view_with_gaps_does_not_read_as_the_originals_numbers():
    view = plain(["[infold lines 1-70]", *LINES[:30]])
    assert "same as the 2nd line shown and the next 29 of" in fold(plain(LINES[:30]), [seen(view)]).text
