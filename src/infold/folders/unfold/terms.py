"""Reads a query that is not SQL: words, "quoted phrases", and conditions on fields such as `state:open` or `ms>500`."""

import re
from dataclasses import dataclass

_TERM = re.compile(
    r"""(?:
        (?: "(?P<quoted_field>[^"]{1,80})" | (?P<field>[^\W\d][\w.%@/-]{0,80} | [%@$][\w.]{1,80}) )
        (?P<operator> :?[ ]?(?:[<>!]=|<>|[<>])[ ]? | :(?!//|:)[ ]? | [ ]?==?[ ]? )
    )?
    (?P<value> "[^"]*" | '[^']*'(?!\S) | \S+ )""",
    re.VERBOSE,
)
_LONGEST_QUERY = 2000
_MAX_TERMS = 32
_OPERATORS = {"": "=", "==": "=", "<>": "!="}
_ABSENT = ("null", "none")


@dataclass(frozen=True, slots=True)
class Term:
    value: str  # Without its quotes.
    field: str = ""  # Empty for a word or a phrase.
    operator: str = "="
    typed: str = ""  # The whole term, as it stands in the query.
    is_quoted: bool = False

    @property
    def shows_field(self) -> bool:
        """`field:*` is no condition. It asks for that field in place of the whole record."""
        return bool(self.field) and self.value == "*" and self.operator == "=" and not self.is_quoted

    @property
    def is_about_absence(self) -> bool:
        return bool(self.field) and self.value.lower() in _ABSENT and not self.is_quoted

    @property
    def may_be_prose(self) -> bool:
        """As in "Error: connection refused"."""
        return self.typed.startswith(f"{self.field}: ") and self.operator == "="


def parse(query: str) -> list[Term]:
    terms = [_term(found) for found in _TERM.finditer(query[:_LONGEST_QUERY])]
    if sum(1 for term in terms if term.field) > 1:
        terms = [term for term in terms if term.typed.lower() not in ("and", "&&")]
    return terms[:_MAX_TERMS]


def _term(found: re.Match[str]) -> Term:
    value = found["value"]
    field = found["field"] or found["quoted_field"] or ""
    quotes = "\"'" if field else '"'
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in quotes
    if is_quoted and (field or len(value) > 2):
        value = value[1:-1]
    operator = (found["operator"] or "").strip(": ")
    return Term(value, field, _OPERATORS.get(operator, operator), found[0], is_quoted)
