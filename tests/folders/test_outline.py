import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support.samples import rows, source

from infold import markers, tokens
from infold.folders.outline import outline_source
from infold.folders.outline.outline import are_true, outline
from infold.folders.protocol import Allowance, Context, Hint
from infold.folders.unfold import unfolding
from infold.wire.model import Call


def view(text, tool="Bash", known=frozenset(), detail=1.0, **arguments):
    call = Call("1", tool, arguments or {"command": "./run"})
    context = Context(markers.id_of(text), call, allowance=Allowance(), hint_for=lambda _: Hint(detail))
    return outline(text, context, known).text


def rows_in(text):
    found = (re.fullmatch(r"(\d+)(?:-(\d+))?:(.*)", line) for line in text.split("\n"))
    return [(int(row[1]), int(row[2] or row[1]), row[3]) for row in found if row]


def range_of(name, text):
    [found] = [f"{first}-{last}" for first, last, line in rows_in(text) if name in line]
    return found


# Each has an outer definition, or a first one, and then `target`, whose body is BODY.
FILES = {
    "a.py": ("class Shop:\n    @cached\n    def target(self,\n               n):\nBODY", "        n += 1\n", "2-64"),
    "a.js": ("export class Shop {\n  target = (n) => {\nBODY  };\n}\n", "    n += 1;\n", "2-63"),
    "a.ts": ("export class Shop<T> {\n  private target<U>(n: U): T {\nBODY  }\n}\n", "    n += 1;\n", "2-63"),
    "a.tsx": ("type Shop = {};\nexport const target = (n: Shop) => {\nBODY};\n", "  draw(<b>x</b>);\n", "2-63"),
    "a.go": ("package a\ntype Shop struct{}\nfunc (s *Shop) target(n int) {\nBODY}\n", "\tn += 1\n", "3-64"),
    "a.rs": ("impl Shop {\n    pub const fn target(n: u8) {\nBODY    }\n}\n", "        n += 1;\n", "2-63"),
    "A.java": ("class Shop {\n  @Override\n  int target(int n) {\nBODY  }\n}\n", "    n += 1;\n", "2-64"),
    "a.c": ("struct Shop { int n; };\nstatic int\ntarget(int n)\n{\nBODY}\n", "  n += 1;\n", "2-65"),
    "a.cpp": ("namespace Shop {\nint Cart::target(int n) const {\nBODY}\n}\n", "  n += 1;\n", "2-63"),
    "a.rb": ("class Shop\n  def target(n)\nBODY  end\nend\n", "    n += 1\n", "2-63"),
    "a.kt": ("class Shop {\n    private fun target(n: Int) {\nBODY    }\n}\n", "        n += 1\n", "2-63"),
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("path", FILES)
def test_each_language_gives_signatures_with_their_lines(path, ending):
    template, body, lines = FILES[path]
    shown = view(template.replace("BODY", body * 60).replace("\n", ending), "Read", file_path=path)
    assert range_of("target", shown) == lines
    assert "Shop" in shown and body.strip() not in shown


def test_a_grammar_knows_a_string_from_a_definition():
    lines = ['TEMPLATE = """', "def quoted():", '"""', "def real():", "    pass"]
    assert [part.title for part in outline_source.definitions(lines, ["a.py"])] == [3]
    assert [part.title for part in outline_source.definitions(lines, ["a.unknown"])] == [1, 3]


@pytest.mark.parametrize(("path", "junk"), [("A.java", "a<"), ("a.c", "a=>"), ("a.rs", "|,;}& ")])
def test_text_that_would_take_a_parser_gigabytes_or_minutes_is_outlined_by_its_look(path, junk):
    assert "1-2:class Shop {" in view("class Shop {\n}\n" + junk * 4000, "Read", file_path=path)


def test_a_signature_over_several_lines_is_shown_whole():
    text = "def pay(\n    order,\n    amount,\n) -> bool:\n" + "    amount += 1\n" * 60
    assert "1-64:def pay( order, amount, ) -> bool:" in view(text, "Read", file_path="a.py")


HEADER = "Chunk ID: 1a2b\nWall time: 0.1 seconds\nProcess exited with code 0\nOriginal token count: 9\nOutput:\n"
REMINDER = "\n<system-reminder>\nThe user said:\n\n  never push.\n</system-reminder>"
PART = source(12).split("\n")[2:]  # It starts inside a function.


@pytest.mark.parametrize("gutter", ["{:>6}\t{}", "{:>6}→{}", "{}\t{}", "{:05}| {}", "{}: {}", "{}:{}"])
@pytest.mark.parametrize(("before", "after"), [("", ""), (HEADER, ""), ("", REMINDER)])
def test_rows_of_a_numbered_partial_read_are_what_unfold_takes(gutter, before, after):
    text = before + "\n".join(gutter.format(n, line) for n, line in enumerate(PART, 503)) + after
    shown = view(text, command="nl -ba orders.py | sed -n '503,$p'")
    lines = range_of("def step_0_1(", shown)
    unfolded = unfolding.select(text, lines).splitlines()
    assert unfolded == [gutter.format(507 + n, line) for n, line in enumerate(PART[4:8])]
    shift = int(re.search(r"Add (\d+) for the file's line numbers", shown)[1])
    assert int(lines.partition("-")[0]) + shift == 507
    assert f"{lines}:{PART[4]}" in shown.split("\n"), "indentation is the file's"
    assert shown.endswith(after) and "Chunk ID" not in shown and ("exited with code 0" in shown) == bool(before)


def test_an_unnumbered_read_says_that_its_numbers_are_not_the_files():
    assert "Not file line numbers" in view("\n".join(PART), command="sed -n '503,580p' orders.py").split("\n")[0]


def test_each_of_several_numbered_stretches_gives_its_own_step():
    first, second = (source(3, seed).splitlines() for seed in (1, 2))
    text = "\n".join(f"{n}\t{line}" for n, line in [*enumerate(first, 101), *enumerate(second, 1)])
    shown = view(text, detail=2, command="nl a.py | sed -n 101,118p; nl b.py")
    assert re.search(r"add 100 for.*step_1_0.*subtract 18 for.*step_2_0", shown, re.DOTALL)


def test_a_large_file_shows_a_use_of_each_name_that_is_seen_nowhere_else():
    lines = source(60).split("\n")
    lines[200] = "    ledger.flush_pending(order)"
    text = "\n".join(lines)
    assert f"201:{lines[200]}" in view(text, "Read", file_path="a.py")
    assert "flush_pending" not in view(text, "Read", known={"ledger.flush_pending"}, file_path="a.py")


@given(st.integers(1, 298), st.sampled_from(["FAILED test_pay - KeyError: 'eur'", "错误: 无法连接数据库"]))
def test_a_run_keeps_its_outcome_and_its_error_wherever_it_is(at, error):
    lines = [f"tests/test_{n}.py::test_case PASSED" for n in range(299)] + ["1 failed, 298 passed in 2.1s"]
    lines[at] = error
    shown = view("\n".join(lines) + "\n\nCommand exited with code 1")
    assert {f"{at + 1}:{error}", f"300:{lines[-1]}", "Command exited with code 1"} <= set(shown.split("\n"))
    assert tokens.count(shown) < 200


def test_a_search_names_each_file_by_a_definition_if_it_has_one():
    hits = [f"src/{name}.py:{n}:    pay(order, {n})" for name in ("cart", "bank") for n in range(1, 41)]
    hits[60] = "src/bank.py:21:def pay(order, amount, currency):"
    shown = view("\n".join(hits), command="rg -n pay")
    assert (range_of("cart.py:1:", shown), range_of("def pay(", shown)) == ("1-40", "41-80")


def test_a_diff_gives_files_and_hunks_and_a_document_its_headings():
    diff = "".join(
        f"diff --git a/{n}.txt b/{n}.txt\n@@ -1,40 +1,40 @@\n" + "-old words\n+new words\n" * 40 for n in "xy"
    )
    assert range_of("a/y.txt", view(diff, command="git diff")) == "83-164"
    words = "Plain words to read.\n" * 40
    page = view(f"# Guide\n{words}## Setup\n```\n# a comment\n```\n{words}", "Read", file_path="guide.md")
    assert range_of("## Setup", page) == "42-85" and "a comment" not in page


def test_one_long_line_gives_excerpts_that_show_their_cuts():
    shown = view(rows(300).replace("\n", ""))
    assert "excerpts" in shown.split("\n")[0] and '"error"' in shown
    assert all("…" in line for _, _, line in rows_in(shown))


def test_what_must_stay_whole_stays_whole():
    text = source()
    assert view(text, "Skill", skill="deploy") == view(text, "Task", prompt="Look.") == text
    assert view(text, detail=float("inf")) == outline(text, Context("id")).text == text
    assert view("ok\n") == "ok\n"
    assert len(view(text, detail=3)) > len(view(text))


BITS = ["def f(", "):", "\n", "\r\n", "    ", "1\t", "2\t", "3\t", "{", "}", "error", "a.py:1:", "@@ -", "# ", "\ud800"]
BITS += ["<system-reminder>", "</system-reminder>", "Output:", "\x00", "name_of_thing", "é" * 150, "\x1b[1m", "\u2028"]


@given(st.lists(st.sampled_from(BITS), max_size=40).map("".join), st.sampled_from(["", *FILES]))
@example("(" * 3000, "a.cpp")
@example(" " * 3000, "")
@example("\n" * 3000, "a.py")
def test_rows_stay_within_the_original_whatever_it_holds(text, path):
    text *= 30
    shown = view(text, "Read", file_path=path) if path else view(text)
    if shown != text:
        assert markers.ids_in(shown) == [markers.id_of(text)]
        assert all(1 <= first <= last <= text.count("\n") + 1 for first, last, _ in rows_in(shown))


@pytest.mark.parametrize(
    "form", ["not ok {} should be equal", "--- FAIL: TestCase{} (0.00s)", "FAILED t.py::test_{} - no"]
)
def test_each_failed_test_comes_before_any_title(form):
    lines = [f"# group {n}" if n % 9 == 0 else f"ok {n} should be equal" for n in range(900)]
    for n in range(500, 900, 25):
        lines[n] = form.format(n)
    shown = view("\n".join(lines))
    assert all(f"{n + 1}:{lines[n]}" in shown for n in range(500, 900, 25))


def test_failures_past_the_budget_are_counted():
    shown = view("\n".join(f"not ok {n} should be equal" for n in range(900)))
    assert re.search(r"\d+ of 900 lines that name a failed test", shown.split("\n")[0])


@pytest.mark.parametrize(
    ("call", "heading", "form"),
    [
        ({"command": "grep -n pay cart.py"}, "", "{}:{}"),
        ({"command": "grep pay cart.py"}, "", "{1}"),
        ({"command": "rg --heading -n pay"}, "src/cart.py\n", "{}:{}"),
        ({"tool": "grep_search", "pattern": "pay"}, "File: src/cart.py\n", "L{}: {}"),
    ],
)
def test_a_search_keeps_hits_under_their_file(call, heading, form):
    hits = [form.format(n * 3, f"    pay(order, {n})") for n in range(1, 200)]
    hits[150] = form.format(452, "def pay(order):")
    shown = view(heading + "\n".join(hits), **call)
    assert all(line in shown for line in (heading.strip(), hits[0], hits[150], "Some of 199 hits"))


def test_a_log_keeps_its_subjects_in_order():
    log = "".join(
        f"commit {n:040x}\nAuthor: Ann\nDate: today\n\n    Mend part {n}\n\n" + "    Why.\n" * n for n in range(90)
    )
    shown = view(log, command="git log")
    subjects = [line.strip() for _, _, line in rows_in(shown)]
    assert subjects == [f"Mend part {n}" for n in range(len(subjects))]
    assert len(subjects) == 90 or f"The first {len(subjects)} of 90 commits" in shown


@pytest.mark.parametrize("call", [{}, {"command": "cat jobs.csv"}])
def test_a_table_keeps_its_statistics(call):
    table = "name,state,ms\n" + "".join(f"job{n},{'stuck' if n % 10 == 0 else 'done'},{n}\n" for n in range(300))
    assert 'Of all 300 records: name: 300 distinct; state: "done" ×270, "stuck" ×30; ms: 0 to 299' in view(
        table, **call
    )


def test_the_check_catches_an_invented_altered_or_misplaced_row():
    lines = ["def pay(", "    order,", "):", "    return 1"]
    assert are_true(["1-4:def pay( order, ):", "4:…return 1"], lines)
    assert not any(are_true([row], lines) for row in ("2:    amount,", "4:    return 2", "3:    return 1", "9:):", "x"))
