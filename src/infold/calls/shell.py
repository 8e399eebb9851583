"""Just enough shell grammar to tell which programs a command runs, and on what. Nothing is expanded or run."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""[ \t\r]++|\\\n|\#[^\n]*+
    |(?P<redirect>[\d&]?>[>|&]?|<<<|<<-?|<(?!\())
    |(?P<operator>\|\||&&|\|&?|[;&\n)`]|[$<]?\()
    |(?P<word>(?:[^\s'"\\|&;<>()`$]++|\$(?!\()|\\.|'[^']*+'?|"(?:[^"\\]++|\\.)*+"?)++)""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*+)'?|"((?:[^"\\]++|\\.)*+)"?|\\([ '"$()&;|<>])""", re.DOTALL)
_HEREDOC = re.compile(r"""(?<!<)<<-?[ \t]*\\?['"]?([A-Za-z_]\w*)""")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_KEYWORDS = frozenset({"if", "then", "elif", "else", "do", "while", "until", "!", "{"})
_JS_STRING = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|`(?:[^`\\]++|\\.)*+`?"""
_JS_LITERAL = re.compile(_JS_STRING, re.DOTALL)
_JS_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Command:
    """One program's run, with quotes removed from its words."""

    words: tuple[str, ...]
    stdin: str = ""  # The file after `<`.
    outputs: tuple[str, ...] = ()  # The files after `>` and `>>`.

    @property
    def program(self) -> str:
        return program_of(self.words[0]) if self.words else ""


def program_of(word: str) -> str:
    return word.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe")


def pipelines(script: str) -> Iterator[list[Command]]:
    """Each pipeline of a script, in order. Groups, loops and substitutions are flattened."""
    pipeline: list[Command] = []
    words: list[str] = []
    files: dict[str, list[str]] = {}
    redirect = ""
    for token in _TOKEN.finditer(_without_heredocs(script) + "\n"):
        if token.lastgroup == "redirect":
            redirect = token[0]
        elif token.lastgroup == "word":
            word = _QUOTED.sub(lambda quoted: quoted[quoted.lastindex or 0], token[0])
            if redirect:
                files.setdefault(redirect.lstrip("1&").replace(">>", ">"), []).append(word)
            elif words or not (word in _KEYWORDS or _ASSIGNMENT.match(word)):
                words.append(word)
            redirect = ""
        elif token.lastgroup == "operator":
            if words or files:
                pipeline.append(Command(tuple(words), "".join(files.get("<", ())), tuple(files.get(">", ()))))
            words, files, redirect = [], {}, ""
            if pipeline and token[0] not in ("|", "|&"):
                yield pipeline
                pipeline = []
    if words or pipeline:  # A quote that never closed has swallowed the last line feed.
        yield [*pipeline, Command(tuple(words))]


def _without_heredocs(script: str) -> str:
    if "<<" not in script:
        return script
    kept, closer = [], ""
    for line in script.split("\n"):
        if closer:
            closer = "" if line.strip() == closer else closer
        else:
            kept.append(line)
            closer = found[1] if (found := _HEREDOC.search(line)) else ""
    return "\n".join(kept)


def strings_in_script(javascript: str) -> Iterator[tuple[str, str]]:
    """Each string literal of a script that calls tools, as Codex writes them, and the code just before it."""
    for literal in _JS_LITERAL.finditer(javascript):
        before = javascript[max(0, literal.start() - 24) : literal.start()]
        yield _JS_ESCAPE.sub(_unescaped, literal[0][1:-1]), before


def _unescaped(escape: re.Match[str]) -> str:
    return str(json.loads(f'"{escape[0]}"')) if escape[1] in "nrt" or len(escape[1]) > 1 else escape[1]
