"""Just enough of SQL's grammar to see which names a query uses. SQLite does the real parsing."""

import re
from dataclasses import dataclass

from infold.folders.unfold import sandbox

_READS = re.compile(r"\s*(?:select\b(?=.*(?:\bfrom\b|\bwhere\b|\(\*\)))|with\s.{1,200}\bas\s*\()", re.I | re.S)
_WRITES = re.compile(
    r"""\s*(?: (?:insert|replace)\s+into | update\s+\S+\s+set | delete\s+from | attach\s+(?:database\b|['"])
    | (?:drop|create|alter)\s+(?:table|view|index|trigger)\b | pragma\s+\w+\s*[(=] | vacuum\s+into )""",
    re.IGNORECASE | re.VERBOSE,
)
_TOKEN = re.compile(
    r"""(?P<space>\s+|--[^\n]*|/\*.*?(?:\*/|\Z))
    |(?P<string>'(?:[^']|'')*+')
    |(?P<quoted>"(?:[^"]|"")*+"|`(?:[^`]|``)*+`|\[[^\]]*+\])
    |(?P<number>\d[\w.]*+)
    |(?P<name>[^\W\d]\w*+(?:\.\w++)*+)
    |(?P<symbol>[<>!=]=|<>|.)""",
    re.VERBOSE | re.DOTALL,
)
KEYWORDS = frozenset(
    """select distinct all from where group by having window order asc desc nulls limit offset as and or not in is null
    like glob regexp escape between case when then else end join left right full inner outer cross on using union
    intersect except with recursive exists collate nocase true false over partition filter""".split()  # noqa: SIM905
)
COMPARISONS = frozenset({"=", "==", "!=", "<>", "like", "glob", "regexp", "is"})
ORDERINGS = frozenset({"<", "<=", ">", ">=", "between"})
_AFTER_CONDITIONS = frozenset({"group", "having", "window", "order", "limit", ";"})
_COMPOUNDS = frozenset({"union", "intersect", "except", "join", "with"})


@dataclass(frozen=True, slots=True)
class Token:
    kind: str
    text: str
    space: str = ""  # What precedes it.

    @property
    def word(self) -> str:
        return self.text.lower()

    @property
    def name(self) -> str:
        """The name that it spells, if it could be one."""
        if self.kind == "quoted":
            return self.text[1:-1].replace(self.text[0] * 2, self.text[0])
        return self.text if self.kind == "name" and self.word not in KEYWORDS else ""

    def as_name(self, name: str) -> "Token":
        return Token("quoted", sandbox.quoted(name), self.space)

    def as_string(self) -> "Token":
        return Token("string", "'" + self.name.replace("'", "''") + "'", self.space)


_EDGE = Token("symbol", "")


class Statement:
    def __init__(self, query: str) -> None:
        self.tokens: list[Token] = []
        space = ""
        for found in _TOKEN.finditer(query):
            if found.lastgroup == "space":
                space = " "
            else:
                self.tokens.append(Token(found.lastgroup or "", found[0], space))
                space = ""

    def at(self, index: int) -> Token:
        return self.tokens[index] if 0 <= index < len(self.tokens) else _EDGE

    def text(self, start: int = 0, stop: int | None = None) -> str:
        return "".join(token.space + token.text for token in self.tokens[start:stop])

    def names(self) -> list[int]:
        """The positions of names that could be a column's: not a function's, and not one that the query defines."""
        return [
            index
            for index, token in enumerate(self.tokens)
            if token.name and self.at(index + 1).text != "(" and self.at(index - 1).word not in ("as", "from", "join")
        ]

    def aliases(self) -> set[str]:
        return {token.name.lower() for index, token in enumerate(self.tokens) if self.at(index - 1).word == "as"}

    def table_names(self) -> set[str]:
        """All that may name a table. After a comma that is a guess, which at worst loads a table for nothing."""
        names = set()
        has_seen_from = False
        for index, token in enumerate(self.tokens):
            before = self.at(index - 1).word
            has_seen_from |= before == "from"
            if before in ("from", "join") or (before == "," and has_seen_from):
                names.add(token.name.lower())
        return names

    def has_star(self) -> bool:
        befores = (self.at(index - 1).word for index, token in enumerate(self.tokens) if token.text == "*")
        return any(before in ("select", "distinct", ",", ".") for before in befores)

    def is_value(self, index: int) -> bool:
        """Whether this token stands where a value is compared with, as in `state = "open"` or `in ("a", "b")`."""
        if self.at(index - 1).word in COMPARISONS | ORDERINGS:
            return True
        while self.at(index - 1).text == ",":
            index -= 2
        return self.at(index - 1).text == "(" and self.at(index - 2).word == "in"

    def counting(self) -> str:
        """A query that counts what this one's conditions match, or "" unless it is a plain query of one table."""
        outer = self._outer_words()
        words = list(outer.values())
        if "from" not in words or not _COMPOUNDS.isdisjoint(words):
            return ""
        start = next(index for index, word in outer.items() if word == "from")
        stop = next((index for index, word in outer.items() if index > start and word in _AFTER_CONDITIONS), None)
        source = [word for index, word in outer.items() if start < index < (stop or len(self.tokens))]
        if "," in source or self.at(start + 1).text == "(":
            return ""
        return "select count(*) " + self.text(start, stop)

    def _outer_words(self) -> dict[int, str]:
        words = {}
        depth = 0
        for index, token in enumerate(self.tokens):
            if token.text == "(":
                depth += 1
            elif token.text == ")":
                depth -= 1
            elif depth == 0:
                words[index] = token.word
        return words


def is_sql(query: str) -> bool:
    return bool(_READS.match(query) or _WRITES.match(query))


def writes(query: str) -> bool:
    return _WRITES.match(query) is not None
