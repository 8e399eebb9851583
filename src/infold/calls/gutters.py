"""The line numbers that a read puts before a file's lines: its gutter.

Numbers at the start of lines may instead be the file's own first column, and then they are part of its text. So a
gutter is believed only if the call or the client's header says that lines are numbered, or if no data looks like it.
"""

import re
from dataclasses import dataclass

from infold.calls import reads, wrappers
from infold.wire.model import Call

_NUMBER = re.compile(r"^(?P<label>L?)(?P<digits> {0,8}\d{1,9})(?P<separator>\t|→| \| |\| ?|: ?|\. )", re.MULTILINE)
_NL_NUMBER = re.compile(r"^(?P<label>)(?P<digits>(?=[ \d]{6}\t) +\d+)(?P<separator>\t)", re.MULTILINE)
_DATA_FILE = re.compile(r"\.(tsv|tab|psv|csv|dat|txt|out|log)$", re.IGNORECASE)
_CLAUDE_CODE_READ = "Read"
_SEPARATOR_AFTER_HEADER = {
    "`cat -n`": ("\t", "→"),  # Claude Code's edits, OpenHands and SWE-agent's editor.
    "[File: ": (":",),  # SWE-agent's viewer.
    "<content>": (": ",),  # OpenCode.
    "<file>": ("| ",),  # Older OpenCode.
}


@dataclass(frozen=True, slots=True)
class Gutter:
    """How a number is written, as in "    12\\t", "00012| " or "L12: "."""

    separator: str
    width: int = 0
    fill: str = " "
    label: str = ""

    def before(self, number: int) -> str:
        return self.label + str(number).rjust(self.width, self.fill) + self.separator

    def parted(self, line: str) -> tuple[int, str] | None:
        """A line's number and the file's text, if the line has this gutter."""
        start = _NUMBER.match(line)
        if start is None:
            return None
        number = int(start["digits"])
        gutter = self.before(number)
        return (number, line[len(gutter) :]) if line.startswith(gutter) else None


def gutter_of(call: Call, result: str) -> Gutter | None:
    if reads.command_of(call) is not None:
        return _of_command(result) if reads.numbers_its_lines(call) else None

    header = wrappers.header_of(result)
    first = _NUMBER.match(result[len(header) : len(header) + 40]) or _after_one_remark(result, len(header))
    if first is None:
        return None
    for sign, separators in _SEPARATOR_AFTER_HEADER.items():
        for separator in separators:
            if sign in header and first["separator"].startswith(separator):
                return _like(first, separator)
    return _of_read_tool(call, first)


def _of_command(result: str) -> Gutter | None:
    """Both `nl` and `cat -n` pad to six places, which sets their lines apart from other output of the same script."""
    first = _NL_NUMBER.search(result)
    return _like(first, "\t") if first else None


def _after_one_remark(result: str, position: int) -> re.Match[str] | None:
    """SWE-agent says how many lines are above, before it shows the first."""
    next_line = result.find("\n", position) + 1
    if not result.startswith("(", position) or not next_line:
        return None
    return _NUMBER.match(result, next_line)


def _of_read_tool(call: Call, first: re.Match[str]) -> Gutter | None:
    files = reads.files_read(call)
    if not files:
        return None
    gutter = _like(first, first["separator"])
    if call.name == _CLAUDE_CODE_READ and gutter.separator in ("\t", "→"):
        return gutter
    if any(_DATA_FILE.search(path) for path in files):
        return None
    if gutter.separator == "| " and gutter.fill == " ":  # Cursor puts no space there, so it is indentation.
        gutter = _like(first, "|")
    is_unlike_data = gutter.width > 0 or gutter.label != "" or gutter.separator in ("→", " | ")
    return gutter if is_unlike_data else None


def _like(first: re.Match[str], separator: str) -> Gutter:
    digits = first["digits"]
    is_padded = len(digits) > len(str(int(digits)))
    if not is_padded:
        return Gutter(separator, label=first["label"])
    return Gutter(separator, len(digits), digits[0], first["label"])
