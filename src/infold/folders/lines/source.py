"""Tells source code by its content, for output whose call gives nothing away."""

import re

_CODE_LINE = re.compile(
    r"""[ \t]*+(?: (?:def|class|import|func|fn|pub|impl|use|package|const|let|var|function|export|return|async|type
    |public|private|protected|static|struct|enum|interface|namespace|\#include|\#define|local|module|SELECT|CREATE)[ ]
    | from[ ]\S++[ ]import[ ] | (?:if|elif|for|while|with|except)\b.*:\r?$ | (?:else|try|finally):
    | //|/\*|\*/|"{3} | (?:fi|done|esac|end)\r?$ | [A-Za-z_][\w.\[\]]*+(?:[ ][:+]?=[ ]|\(.*[(),]\r?$)
    | (?!\S*:\d|[-+"])\S.*(?:;|\)[ ]?\{)\r?$ )""",
    re.VERBOSE,
)
_NOT_SOURCE = re.compile(
    r"\W{0,99}(?:<!doctype|<html|diff -|(?<=@@ -)|commit [0-9a-f]{40}|test session starts)", re.IGNORECASE
)
_OPENS_AS_SOURCE = re.compile(
    r'\s{0,9}(?:#!|/\*(?!.{1000})|// |r?"{3}|<\?php|#\s?(?:if|include|pragma)'
    r"|(?:package|import|use) [\w:.]|from \S{1,200} import)"
)
_NUMBERED_LINE = re.compile(r" *\d+(?:\t|→)")
_SAMPLE = 120  # Lines, spread over the text.


def is_code(line: str) -> bool:
    return bool(_CODE_LINE.match(line[:300], _after_number(line)))


def looks_like_source(text: str) -> bool:
    if _NOT_SOURCE.match(text) or "\nE   " in text:  # A page quotes its scripts, and pytest the code that failed.
        return False
    lines = text.split("\n")
    sample = [line for line in lines[:: len(lines) // _SAMPLE + 1] if len(line.strip()) > 3]
    code = sum(map(is_code, sample))
    return bool(_OPENS_AS_SOURCE.match(text)) or (code >= 3 and code >= 0.3 * len(sample))


def may_be_quoted(text: str) -> bool:
    return "\n@@ -" in text or looks_like_source(text)


def _after_number(line: str) -> int:
    number = _NUMBERED_LINE.match(line)
    return number.end() if number else 0
