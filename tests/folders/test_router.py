import json
import math
import random
from dataclasses import dataclass

import pytest

from infold import markers
from infold.folders import router
from infold.folders.lines import selection
from infold.folders.lines.splitting import split
from infold.folders.protocol import Allowance, Context, Hint, Shown, View
from infold.wire.model import Call

LOG = "".join(f"2026-01-05 10:{n // 60:02}:{n % 60:02} INFO served request {n} in {n % 7} ms\n" for n in range(600))
ROWS = json.dumps([{"id": n, "name": f"row {n}", "state": "open"} for n in range(300)], indent=2) + "\n"
HITS = "".join(f"src/package/deep/module_{n // 20}.py:{n + 1}:    call_handler({n})\n" for n in range(80))
DIFF = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -0,0 +1,90 @@\n" + "".join(
    f"+x{n} {n}\n" for n in range(90)
)
REMINDER = (
    "\n<system-reminder>\n"
    + "Keep the list of tasks up to date, and do not mention this.\n" * 8
    + "</system-reminder>\n"
)
WRAPPERS = {
    "claude": ("Exit code 2\n", REMINDER),
    "codex": (
        "Chunk ID: 4a17\nWall time: 0.1 seconds\nProcess exited with code 2\nOriginal token count: 9\nOutput:\n",
        "",
    ),
    "codex script": ("Script completed\nWall time 0.1 seconds\nOutput:\n", "SESSION_ID=753"),
    "gemini": ("<untrusted_context>\nOutput: ", "Exit Code: 2\nProcess Group PGID: 30\n</untrusted_context>"),
    "older gemini": ("Command: a\nb\nDirectory: (root)\nOutput: ", "Error: (none)\nExit Code: 0\nSignal: 0\n"),
    "openhands": ("", "[The command completed with exit code 2.]\n[Current working directory: /w]"),
    "goose": ("", "[Output exceeded 2000 line limit (5000 lines total). Full output saved to /tmp/output-1.]"),
    "crush": ("", "<cwd>/w</cwd>"),
    "swe-agent": ("OBSERVATION:\n", "(Open file: n/a)\n(Current directory: /w)\nbash-$"),
}


def fold(text, folders=None, shown=(), command="./step.sh", **context):
    context = Context(
        markers.id_of(text), Call("c", "Bash", {"command": command}), **{"allowance": Allowance()} | context
    )
    return router.fold(text, context, shown, router.built_in() if folders is None else folders)


@dataclass
class Plugin:
    make: object
    name: str = "plugin"

    def fold(self, section):
        yield from self.make(section)


def ends(section):
    count = len(split(section.text))
    yield selection.select(section, [0, count - 1])


@pytest.mark.parametrize(("head", "tail"), WRAPPERS.values(), ids=WRAPPERS)
@pytest.mark.parametrize("body", [LOG, ROWS, HITS], ids=["log", "json", "hits"])
def test_wrappers_stay_as_they_are_around_a_folded_or_repeated_body(head, tail, body):
    text = head + body + tail
    for shown in ([], [Shown("k", Call(), text, text)]):
        view = fold(text, shown=shown).text
        assert view.startswith(head)
        assert view.endswith(tail)
        assert len(view) < len(head + tail) + 0.7 * len(body)


def test_gaps_count_the_originals_lines_through_wrappers_colours_cuts_and_reminders():
    cut = "…4021 tokens truncated…\n"
    text = "Exit code 1\n" + LOG.replace("INFO", "\x1b[32mINFO\x1b[0m") + cut + LOG + REMINDER + LOG
    folders = [*(folder for folder in router.built_in() if folder.name == "terminal"), Plugin(ends)]
    view, id = fold(text, folders).text, markers.id_of(text)
    gaps = [line for line in view.splitlines() if line.startswith("[infold")]
    assert gaps == [markers.gap(id, 3, 600), markers.gap(id, 604, 1202), markers.gap(id, 1215, 1812)]
    assert cut in view
    assert REMINDER in view
    assert "\x1b" not in view


def test_several_commands_output_is_folded_section_by_section():
    folded = fold("On branch main\n" + ROWS + HITS + DIFF + "=== log ===\n" + LOG, command="a; echo '=== log ==='; b")
    assert {"json", "search", "log"} <= set(folded.folders)
    assert folded.text.startswith("On branch main\n")
    assert DIFF + "=== log ===\n" in folded.text
    assert any("declined" in note for note in folded.notes)


def test_output_inside_codexs_json_is_folded_and_its_fields_stay():
    text = "Script completed\nOutput:\n" + json.dumps({"chunk_id": "c6", "exit_code": 1, "output": LOG, "more": 2})
    view = fold(text, [Plugin(ends)]).text
    assert view.startswith('Script completed\nOutput:\n{"chunk_id": "c6", "exit_code": 1, "output": [infold')
    assert view.endswith(', "more": 2}')
    assert "unfold line 3 (its lines 2-599)" in view


@pytest.mark.parametrize(
    "view",
    [
        lambda section: View("short", "lossless"),
        lambda section: View("short", "lossless", lambda: False),
        lambda section: View("no marker", "selection"),
        lambda section: View("no marker", "rendering"),
        lambda section: View(f"served request\n{markers.gap(section.id, 2, 600)}\n", "selection"),
        lambda section: View(f"{markers.gap(section.id, 1, 500)}\n", "selection"),
        lambda section: View(section.text[:-30], "lossless", lambda: True),
    ],
    ids=["unchecked", "wrong", "unmarked", "undeclared", "words dropped", "short range", "hardly smaller"],
)
def test_a_view_that_lies_or_gains_little_is_not_used(view):
    assert fold(LOG, [Plugin(lambda section: [view(section)])]).text == LOG


def test_omitting_needs_an_allowance_that_it_beats_and_no_hint_against_it():
    plugin = [Plugin(ends)]
    assert fold(LOG, plugin).omits
    assert fold(LOG, plugin, allowance=None).text == LOG
    assert fold(LOG, plugin, allowance=Allowance(tokens=10**5)).text == LOG
    assert fold(LOG, plugin, hint_for=lambda name: Hint(math.inf if name == "plugin" else 1)).text == LOG


def test_the_allowance_is_held_against_the_best_lossless_view():
    folded = fold(LOG, [Plugin(ends)], [Shown("k", Call(), LOG, LOG)])
    assert (folded.omits, folded.folders) == (False, ("repeats",))


@pytest.mark.parametrize("views", [[], [View("no marker", "selection")]], ids=["none", "refused"])
def test_a_folder_with_no_usable_view_lets_the_next_one_try(views):
    assert fold(LOG, [Plugin(lambda section: views, "first"), Plugin(ends, "second")]).folders == ("second",)


def test_a_folder_that_feedback_has_stopped_does_not_hand_its_kind_on():
    folders = [Plugin(ends, "first"), Plugin(ends, "second")]
    assert fold(LOG, folders, hint_for=lambda name: Hint(math.inf if name == "first" else 1)).text == LOG


def test_a_folders_fault_is_left_to_the_caller():
    with pytest.raises(ZeroDivisionError):
        fold(LOG, [Plugin(lambda section: 1 / 0)])


@pytest.mark.parametrize("wrap", [str, json.dumps, repr, "Script completed\nOutput:\n{}".format])
def test_what_unfold_returned_is_not_folded_under_any_wrapper(wrap):
    text = wrap(markers.unfolded(markers.id_of(LOG), "lines 1-600") + "\n" + LOG)
    assert fold(text, shown=[Shown("k", Call(), LOG, LOG)]).text == text


def test_source_with_a_look_alike_marker_stays_exact_and_can_be_referred_to():
    lines = "".join(f"assert parse(view_{n}) == expected_{n}\n" for n in range(60))
    text = f'EXAMPLE = "{markers.gap("a" * markers.ID_LENGTH, 1, 2)}"\n{lines}'
    assert fold(text).text == text
    assert fold(lines, shown=[Shown("k", Call(), text, text)]).refers == ("k",)


@pytest.mark.parametrize("seed", range(30))
def test_folding_twice_changes_nothing(seed):
    rng = random.Random(seed)
    bodies = [
        LOG,
        ROWS,
        HITS,
        DIFF,
        REMINDER,
        "\x1b[1mbold\x1b[0m 50%\r100%\r\n" * 40,
        json.dumps({"a": {"b": LOG}}, indent=9),
    ]
    text = "".join(body[: rng.choice([500, 3000, None])] for body in rng.sample(bodies, rng.randint(1, 3)))
    allowance = rng.choice([None, Allowance()])
    view = fold(text, allowance=allowance).text
    assert fold(view, allowance=allowance).text == view


@pytest.mark.parametrize(
    "text",
    [
        "total 8\n" + "".join(f"-rw-r--r-- 1 ann staff {n}00 Jan 5 10:0{n} file{n}.txt\n" for n in range(7)),
        json.dumps(list(range(1000, 1022))),
        "".join(f"dir{n}/file{n}.py\n" for n in range(30)),
        json.dumps({"comment": "A rather long remark. " * 12}),
    ],
    ids=["listing", "numbers", "paths", "comment"],
)
def test_small_results_lose_nothing(text):
    assert not fold(text).omits


def test_past_the_stated_size_a_result_passes():
    text = LOG * (router.MAX_SIZE // len(LOG) + 1)
    assert fold(text).text is text


def test_timestamps_are_not_taken_for_hits():
    log = "".join(f"Jan  5 09:0{n % 10}:{n:02} host cron[{n}]: session opened for user {n}\n" for n in range(50))
    kept = [line.partition(" [1 of")[0] for line in fold(log).text.splitlines() if not line.startswith("[")]
    assert kept
    assert set(kept) <= set(log.splitlines())


def test_rare_lines_and_every_distinct_error_stay():
    words = [f"{a}{b}x" for a in "bcdfgh" for b in "aeiou"]
    rare = ["Out of memory: Killed process 4021", "数据库连接失败", *(f"ERROR the {word} is stuck" for word in words)]
    lines = LOG.splitlines()
    for at, line in enumerate(rare):
        lines.insert(17 * at + 9, line)
    folded = fold("\n".join(lines))
    assert folded.omits
    assert set(rare) <= set(folded.text.splitlines())


def test_an_omitted_array_says_how_many_and_keeps_the_odd_one():
    names = [f"item-{n:04}" for n in range(1000)]
    names[613] = "!! corrupt entry !!"
    folded = fold(json.dumps({"total": 1000, "items": names}))
    assert folded.omits
    assert "!! corrupt entry !!" in folded.text
    assert markers.ids_in(folded.text)


def test_json_keeps_duplicate_keys_and_the_inside_of_strings():
    rows = ",\n".join(f'{{ "n": {n},   "s": "[1, 2]" }}' for n in range(14))
    view = fold(f'{{ "k": "first", "k": "second", "rows": [{rows}] }}', allowance=None).text
    assert all(part in view for part in ('"first"', '"second"', '"[1, 2]"'))


@pytest.mark.parametrize(
    "unit",
    [
        "[",
        " ",
        "\n",
        "{\n",
        "\r",
        "\x1b[0m",
        "a/",
        "1",
        "1-",
        "a.b-1",
        "<system-reminder>\n",
        "truncated ",
        "+++ a\n",
        "@@ -1\n",
        "\0\ud800",
    ],
    ids=ascii,
)
def test_degenerate_input_is_answered(unit):
    text = unit * (100_000 // len(unit))
    assert 0 < len(fold(text, shown=[Shown("k", Call(), text, text)]).text) <= len(text)


def test_a_log_inside_a_json_string_is_folded_and_source_inside_one_is_not():
    log = LOG.replace("INFO served request 301", "ERROR lost request 301")
    folded = fold(json.dumps({"job": "ci", "tail": log, "id": 7}, indent=2))
    assert "ERROR lost request 301" in folded.text
    assert len(folded.text) < len(log) / 5
    code = "".join(f"total_{n} = compute(values[{n}])\n" for n in range(900))
    assert not fold(json.dumps({"path": "a.py", "content": code}, indent=2)).omits


def test_a_folder_that_does_not_know_diffs_cannot_omit_changed_lines():
    diff = DIFF + "".join(f"+the value of row {n} is now {n * 7}\n" for n in range(400))
    assert fold(diff, [Plugin(ends)]).text == diff


def test_gaps_inside_a_string_name_the_line_that_unfolds_them():
    log = "".join(f"2026-03-01 09:00:{n % 60:02} INFO GET /items/{n} took=20ms\n" for n in range(400))
    text = json.dumps({"exit_code": 0, "output": log})
    context = Context(markers.id_of(text), allowance=Allowance())
    assert "unfold line 1 for any gap in it" in router.fold(text, context, [], router.built_in()).text


def test_a_quoted_number_among_bare_ones_stays_in_view():
    text = json.dumps([{"id": n, "balance": "120" if n == 431 else 100 + n % 50} for n in range(3000)])
    folded = router.fold(text, Context(markers.id_of(text), allowance=Allowance()), [], router.built_in())
    assert folded.omits
    assert '431,"120"' in folded.text
