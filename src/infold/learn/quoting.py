"""Transcripts are untrusted. A rule is our own sentence around `code(...)` spans of the agent's calls.

Tool output is classified and never quoted. A span has no secrets, no sentences, and nothing that can end it.
"""

import re
import unicodedata
from collections.abc import Iterable

_NAME = r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|api[_-]?key|[_-]key|credentials?|auth|signature|sig|cookie)"
_VALUE = r"""(?:"[^"]*+"?|'[^']*+'?|[^\s"'&;]++)"""
_SECRETS = re.compile(
    rf"""(?ix)
      (?P<a> \b(?:authorization|cookie|x-[\w-]{{0,30}}(?:key|token))["']?:[ ]*+ ) [^"'\n]++
    | (?P<b> \b(?:bearer|basic)[ ]++ ) (?=\S{{8}}) [^\s"']++
    | (?P<c> {_NAME}(?:_\w{{1,20}})?["']?[ ]?[=:][ ]?+ | --[\w-]{{0,30}}{_NAME}[ ]++ | [?&]key= ) {_VALUE}
    | (?P<d> ://) [^\s/@]++(?=@)
    | (?P<e> [ ](?:-u|--user)[ =]["']?[^\s:]++: ) [^\s"']++
    | (?P<f> \b(?:mysql\w*|mariadb|sshpass|login|mongo\w*)\b[^|;\n]{{0,200}}?[ ]-p[ ]?
           | \bredis-cli\b[^|;\n]{{0,200}}?[ ]-a[ ] ) {_VALUE}
    | -----BEGIN[ A-Z]+KEY-----[\s\S]*+
    | (?-i: \b(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|hf|npm|pypi|whsec)[-_]
        (?=[\w-]{{16}})(?=[\w-]*[\dA-Z])[\w-]++
      | \b(?:AKIA|ASIA)[A-Z0-9]{{16}} | \bAIza[\w-]{{30,}} | \beyJ[\w-]{{8,}}\.[\w.-]++
      | (?<![\w+])(?=[\w+]{{24}})(?=[\w+]*\d[\w+]*\d[\w+]*\d)(?=[\w+]*[a-z])(?=[\w+]*[A-Z])[A-Za-z0-9+]{{24,}}+=*
      | \b[0-9a-f]{{32,}}\b )"""
)
_HOME = re.compile(r"(?<![\w.])(?:/Users|/home|[A-Za-z]:[\\/]Users)[\\/][^\\/\s'\"]+")
_SPAN = re.compile(r"`([^`]+)`")
_MOST_READ = 2000
_MOST_WORDS = 12


def clean(text: str, most: int = 200) -> str:
    """One line that is safe to show: no secrets, user names, control characters or comment marks."""
    text = "".join(" " if c.isspace() else "" if unicodedata.category(c)[0] == "C" else c for c in text[:_MOST_READ])
    text = _SECRETS.sub(lambda found: (found[found.lastgroup] if found.lastgroup else "") + "[redacted]", text)
    text = " ".join(_HOME.sub("~", text).replace("`", "'").split())
    text = re.sub(r"<!-+|--+!?>", "...", text)
    return text if len(text) <= most else text[: most - 3] + "..."


def code(text: str) -> str:
    """A command, path or name as a Markdown span. Quoted sentences are left out: output may have put them there."""
    text = clean(text, _MOST_READ)
    text = re.sub(r"""'[^']*+'|"[^"]*+\"""", lambda quoted: "'...'" if quoted[0].count(" ") > 2 else quoted[0], text)
    text = re.sub(r"(?<!\S)((?:[^\W\d_]+[,.:!]? ){3})(?:[^\W\d_]+[,.:!]?(?: |$)){3,}", r"\1... ", text)
    words = text.split()
    text = " ".join(words[:_MOST_WORDS]) + " ..." * (len(words) > _MOST_WORDS)
    return f"`{text if len(text) <= 100 else text[:97] + '...'}`"


def spans(rule: str) -> list[str]:
    return _SPAN.findall(rule)


def joined(words: Iterable[str]) -> str:
    """Words as a person would type them. For reading, not for running."""
    quotes = ((word, '"' if "'" in word else "'") for word in words)
    return " ".join(f"{q}{word}{q}" if not word or re.search(r"[\s|&;<>()]", word) else word for word, q in quotes)
