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
      (?P<header> \b(?:authorization|cookie|x-[\w-]{{0,30}}(?:key|token))["']?:[ ]*+ ) [^"'\n]++
    | (?P<scheme> \b(?:bearer|basic)[ ]++ ) (?=\S{{8}}) [^\s"']++
    | (?P<name> {_NAME}(?:_\w{{1,20}})?["']?[ ]?[=:][ ]?+ | --[\w-]{{0,30}}{_NAME}[ ]++ | [?&]key= ) {_VALUE}
    | (?P<url> ://) [^\s/@]++(?=@)
    | (?P<user> [ ](?:-u|--user)[ =]["']?[^\s:]++: ) [^\s"']++
    | (?P<login> \b(?:mysql\w*|mariadb|sshpass|login|mongo\w*)\b[^|;\n]{{0,200}}?[ ]-p[ ]?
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
_QUOTED = re.compile(r"""'[^']*+'|"[^"]*+\"""")
# Six or more plain words in a row. The first three are kept, since they may be a program and its subcommands.
_SENTENCE = re.compile(r"(?<!\S)((?:[^\W\d_]+[,.:!]? ){3})(?:[^\W\d_]+[,.:!]?(?: |$)){3,}")
_SPECIAL = re.compile(r"[\s|&;<>()]")
_LONGEST_SPAN = 100
_MOST_READ = 2000
_MOST_WORDS = 12


def clean(text: str, most: int = 200) -> str:
    """One line that is safe to show: no secrets, user names, control characters or comment marks."""
    text = re.sub(r"\s", " ", text[:_MOST_READ])
    text = "".join(character for character in text if not unicodedata.category(character).startswith("C"))
    text = _SECRETS.sub(_redacted, text)
    text = _HOME.sub("~", text).replace("`", "'")
    text = re.sub(r"<!-+|--+!?>", "...", text)
    return _clipped(" ".join(text.split()), most)


def code(text: str) -> str:
    """A command, path or name as a Markdown span. Quoted sentences are left out: output may have put them there."""
    text = _QUOTED.sub(_unless_sentence, clean(text, _MOST_READ))
    words = _SENTENCE.sub(r"\1... ", text).split()
    if len(words) > _MOST_WORDS:
        words[_MOST_WORDS:] = ["..."]
    return f"`{_clipped(' '.join(words), _LONGEST_SPAN)}`"


def spans(rule: str) -> list[str]:
    return _SPAN.findall(rule)


def joined(words: Iterable[str]) -> str:
    """Words as a person would type them. For reading, not for running."""
    return " ".join(map(_typed, words))


def _typed(word: str) -> str:
    if word and not _SPECIAL.search(word):
        return word
    return f'"{word}"' if "'" in word else f"'{word}'"


def _redacted(secret: re.Match[str]) -> str:
    """A named group holds what leads up to the secret, and that stays."""
    lead = secret[secret.lastgroup] if secret.lastgroup else ""
    return f"{lead}[redacted]"


def _unless_sentence(quoted: re.Match[str]) -> str:
    return "'...'" if quoted[0].count(" ") > 2 else quoted[0]


def _clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."
