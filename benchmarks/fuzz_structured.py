"""Fuzzes the folders for structured content, and unfolding, with atheris.

    pip install atheris
    python benchmarks/fuzz_structured.py json -max_total_time=180

The first argument is a target below; the rest go to libFuzzer. A finding is any error but a refusal, or a lossless
view of well-formed JSON that does not decode.
"""

import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["infold"]):
    from infold.errors import UnfoldError
    from infold.folders import renderer
    from infold.folders.kinds import blobs, html, prose
    from infold.folders.kinds.data import decoding, table, xml, yaml
    from infold.folders.kinds.data.json import JsonFolder
    from infold.folders.protocol import Allowance, Context, Declined, Hint, Section
    from infold.folders.unfold import unfolding

# An input is a head, a body and a tail, split at "~". The body is repeated with "#" counting up, since folders leave
# small texts alone.
ROW = '{"id":#,"s":"error","u":{"n":"a#","l":[{"k":#.5}]},"e":"\\u00e9\\n"}'
TARGETS = {
    "json": (
        [JsonFolder()],
        [
            f"[~{ROW},~{{}}]",
            f"~{ROW}\nstray\n~",
            f'{{"m":{{~"k#":{ROW},~"z":1}}}}',
            "[~{'a':#,'b':None,'c':'\\x00'},~{}]",
            'text=\'[~{\\n "a": #, "b": "\\\\n"},~',
            '{"t":"[~{\\"a\\":#,\\"b\\":1},~1]"}',
            '~{"Action":"output","Package":"p","Test":"T#","Output":"--- FAIL\\n"}\n~',
        ],
    ),
    "table": (
        [table.TableFolder()],
        ['a;b;c\n~#,5;"x\ny";1.2K\n~', "PID  USER  TIME\n~#    root  0:0#\n~", "|a|b|\n|-|-|\n~|#|x|\n~"],
    ),
    "markup": (
        [xml.XmlFolder(), yaml.YamlFolder(), html.HtmlFolder()],
        [
            '<testsuite>~<testcase name="#"><failure message="m">t</failure></testcase>~</testsuite>',
            '<pmd>~<file name="f#"><error line="1" message="m"/></file>~</pmd>',
            '<a>~<b c="#"><d>x</d></b>~</a>',
            "items:\n~- name: n#\n  list: [1, {a: b}]\n  text: |\n    " + "x" * 99 + "\n~",
            "<html>~<h1>#</h1><ul><li><a href=x>y</a></ul><table><tr><td>1<tr><td><img alt=a></table><pre>c</pre>~",
        ],
    ),
    "text": (
        [prose.ProseFolder(), blobs.BlobFolder()],
        ["~## Part\n\nthe quick brown fox jumps # over it.\n\n```\nx\n```\n~", "~iVBORw0KGgo#~=", "~f(){a=#};~"],
    ),
    "unfold": ([], [f"1-\n id:3 s:*\n[~{ROW},~", "2-9+3\na=3\na,b\n~#,x\n~"]),
}


def expand(data: bytes) -> str:
    head, body, tail = (*data.decode(errors="replace").split("~", 2), "", "")[:3]
    return head + "".join(body.replace("#", str(n)) for n in range(1, 61)) + tail


def check_folder(folder, text: str) -> None:
    context = Context("0" * 14, request="error a7 连接", allowance=Allowance())
    for detail in (0.01, 1.0):
        with suppress(Declined):
            section = Section(text, context, may_omit=True, hint=Hint(detail))
            for layout in folder.fold(section):
                view = renderer.render(layout, section)
                if view.restores and not view.restores():
                    with suppress(ValueError, RecursionError):
                        json.loads(text)
                        assert decoding.is_view(text) or " JSON " in text or "Infinity" in text, view.text


def check_unfolding(text: str) -> None:
    lines, query, original = (*text.split("\n", 2), "", "")[:3]
    assert unfolding.select(original) == original
    with suppress(UnfoldError):
        unfolding.answer("0" * 14, original, lines, query)


def main() -> None:
    folders, seeds = TARGETS[sys.argv[1]]

    def one_input(data: bytes) -> None:
        text = expand(data)
        for folder in folders:
            check_folder(folder, text)
        if not folders:
            check_unfolding(text)

    corpus = Path(tempfile.mkdtemp())
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed.encode())
    atheris.Setup([sys.argv[0], str(corpus), "-max_len=400", "-timeout=10", *sys.argv[2:]], one_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
