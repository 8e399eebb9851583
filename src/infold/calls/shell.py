"""Just enough shell grammar to tell which programs a command runs, and on what. Nothing is expanded or run."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""[ \t\r]++ | \\\n | \#[^\n]*+                    # Space, a continued line or a comment.
    | (?P<redirect> [\d&]?>[>|&]? | <<< | <<-? | <(?!\() )
    | (?P<operator> \|\| | && | \|&? | [;&\n)`] | [$<]?\( )
    | (?P<word> (?: [^\s'"\\|&;<>()`$]++ | \$(?!\() | \\. | '[^']*+'? | "(?:[^"\\]++|\\.)*+"? )++ )""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*+)'?|"((?:[^"\\]++|\\.)*+)"?|\\([ '"$()&;|<>])""", re.DOTALL)
_HEREDOC = re.compile(r"""(?<!<)<<-?[ \t]*\\?['"]?([A-Za-z_]\w*)""")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_KEYWORDS = frozenset({"if", "then", "elif", "else", "do", "while", "until", "!", "{"})
_PIPES = ("|", "|&")

_JS_STRING = re.compile(r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|`(?:[^`\\]++|\\.)*+`?""", re.DOTALL)
_JS_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_CODE_BEFORE = 24  # Characters: enough to hold the key that a string belongs to.


@dataclass(frozen=True, slots=True)
class Command:
    """One program's run, with quotes removed from its words."""

    words: tuple[str, ...]
    stdin: str = ""  # The file after `<`.
    outputs: tuple[str, ...] = ()  # The files after `>` and `>>`.

    @property
    def program(self) -> str:
        return program_of(self.words[0]) if self.words else ""


@dataclass(slots=True)
class _Unfinished:
    """The command that is being read."""

    words: list[str] = field(default_factory=list)
    files: dict[str, list[str]] = field(default_factory=dict)  # By their redirection.
    redirect: str = ""  # One that still waits for its file.

    def add(self, word: str) -> None:
        if self.redirect:
            plain_redirect = self.redirect.lstrip("1&").replace(">>", ">")
            self.files.setdefault(plain_redirect, []).append(word)
            self.redirect = ""
        elif self.words or not _precedes_program(word):
            self.words.append(word)

    def finished(self) -> Command:
        return Command(tuple(self.words), "".join(self.files.get("<", ())), tuple(self.files.get(">", ())))


def program_of(word: str) -> str:
    return word.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe")


def pipelines(script: str) -> Iterator[list[Command]]:
    """Each pipeline of a script, in order. Groups, loops and substitutions are flattened."""
    pipeline: list[Command] = []
    command = _Unfinished()
    for token in _TOKEN.finditer(_without_heredocs(script) + "\n"):
        if token.lastgroup == "redirect":
            command.redirect = token[0]
        elif token.lastgroup == "word":
            command.add(_unquoted(token[0]))
        elif token.lastgroup == "operator":
            if command.words or command.files:
                pipeline.append(command.finished())
            command = _Unfinished()
            if pipeline and token[0] not in _PIPES:
                yield pipeline
                pipeline = []
    if command.words or pipeline:  # A quote that never closed has swallowed the last line feed.
        yield [*pipeline, Command(tuple(command.words))]


def strings_in_script(javascript: str) -> Iterator[tuple[str, str]]:
    """Each string literal of a script that calls tools, as Codex writes them, and the code just before it."""
    for literal in _JS_STRING.finditer(javascript):
        before = javascript[max(0, literal.start() - _CODE_BEFORE) : literal.start()]
        yield _JS_ESCAPE.sub(_unescaped, literal[0][1:-1]), before


def _precedes_program(word: str) -> bool:
    return word in _KEYWORDS or _ASSIGNMENT.match(word) is not None


def _unquoted(word: str) -> str:
    return _QUOTED.sub(lambda quoted: quoted[quoted.lastindex or 0], word)


def _without_heredocs(script: str) -> str:
    if "<<" not in script:
        return script
    kept = []
    closer = None  # The line that ends the here-document which we are in.
    for line in script.split("\n"):
        if closer is None:
            kept.append(line)
            if opener := _HEREDOC.search(line):
                closer = opener[1]
        elif line.strip() == closer:
            closer = None
    return "\n".join(kept)


def _unescaped(escape: re.Match[str]) -> str:
    is_like_json = escape[1] in "nrt" or len(escape[1]) > 1
    return str(json.loads(f'"{escape[0]}"')) if is_like_json else escape[1]
