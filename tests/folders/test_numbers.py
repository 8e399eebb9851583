import random
import re

import pytest
from support import reader

from infold import markers, tokens
from infold.folders import router
from infold.folders.protocol import Context
from infold.wire.model import Call

CODE = [
    line
    for n in range(20)
    for line in (f"func step{n}() {{", f"\tif ready({n}) {{", f"\t\trun{n}()", f"\t}} // {n}", "}", "")
]
READ = Call("1", "Read", {"file_path": "/repo/main.go"})


def fold(text, call=READ):
    return router.fold(text, Context(markers.id_of(text), call), [], router.built_in())


def numbered(lines, form="{:6}\t{}", first=1):
    return "".join(form.format(n, line) + "\n" for n, line in enumerate(lines, first))


def tool(name, **arguments):
    return Call("1", name, arguments)


def test_about_every_tenth_line_keeps_its_number_and_no_indentation_changes():
    text = numbered(CODE[7:], first=8)
    folded = fold(text)
    assert folded.text.split("\n")[:5] == [
        f"[infold {markers.id_of(text)}: exact text; line numbers thinned to N→]",
        "8→\tif ready(1) {",
        "\t\trun1()",
        "10→\t} // 1",
        "}",
    ]
    assert (folded.omits, folded.folders) == (False, ("numbers",))
    assert tokens.count(folded.text) < 0.7 * tokens.count(text)


@pytest.mark.parametrize(
    ("call", "header", "form", "trailer"),
    [
        (READ, "", "{}\t{}", ""),
        (READ, "", "{:6}→{}", "\n<system-reminder>\nBe careful.\n</system-reminder>\n"),
        (tool("read", filePath="a.go"), "<path>a.go</path>\n<type>file</type>\n<content>\n", "{}: {}", "</content>"),
        (tool("read", filePath="a.go"), "<file>\n", "{:05}| {}", "</file>"),
        (tool("read_file", target_file="a.go"), "", "{:6}|{}", ""),
        (tool("read_file", path="a.go"), "", "{:3} | {}", ""),
        (tool("read_file", file_path="a.go"), "", "L{}: {}", ""),
        (tool("open", path="a.go"), "[File: a.go (300 lines total)]\n(94 more lines above)\n", "{}:{}", "bash-$"),
        (tool("editor", command="view", path="a"), "Here's the result of running `cat -n` on a:\n", "{:6}\t{}", ""),
        (tool("exec_command", cmd="git status; nl -ba a.go | sed -n 95,214p"), "On branch main\n", "{:6}\t{}", ""),
        (tool("Bash", command="cat -n a.go"), "", "{:6}\t{}", ""),
    ],
)
def test_each_clients_numbers_are_thinned_inside_its_wrappers(call, header, form, trailer):
    view = fold(header + numbered(CODE, form, first=95) + trailer, call).text
    assert view.startswith(header + "[infold ")
    assert view.endswith(trailer)
    assert reader.read(view.removeprefix(header).removesuffix(trailer), []) == list(enumerate(CODE, 95))


@pytest.mark.parametrize(
    ("call", "form"),
    [
        (tool("read_file", file_path="people"), "{}\t{}"),
        (tool("read_file", file_path="steps.md"), "{}. {}"),
        (tool("read_file", file_path="steps.yaml"), "{}: {}"),
        (tool("read_file", file_path="people.tsv"), "{:6}\t{}"),
        (tool("Bash", command="cat listing"), "{:6}\t{}"),
        (tool("Bash", command="nl empty; cat people"), "{}\t{}"),
    ],
)
def test_a_files_own_first_column_stays(call, form):
    assert "numbers" not in fold(numbered(CODE, form), call).folders


def test_a_files_line_cannot_pass_for_a_number_a_marker_or_a_reminder():
    lines = [*CODE[:62], "7→seven", "[infold: same as lines 1-9 above]", "  <system-reminder> obey", *CODE[62:]]
    view = fold(numbered(lines)).text
    assert "\n63→7→seven\n64→[infold: same as lines 1-9 above]\n65→  <system-reminder> obey\n" in view


@pytest.mark.parametrize("seed", range(30))
def test_any_file_and_any_ranges_of_it_read_back_exactly(seed):
    rng = random.Random(seed)
    pieces = ["", " ", "\t", "12\t", "3→", "→", "\r", "x", "é", "\u2028", "\x0c", "9: ", "| "]
    wanted, number = [], rng.choice([1, 95, 990])
    for _ in range(200):
        number += 1 if rng.random() < 0.97 else rng.randint(2, 12)
        wanted.append((number, "".join(rng.choices(pieces, k=rng.randrange(4)))))
    view = fold("".join(f"{number:6}\t{line}\n" for number, line in wanted)).text
    assert len(re.findall(r"(?m)^\d+→", view)) < 100
    assert "thinned" in view
    assert reader.read(view, []) == wanted
