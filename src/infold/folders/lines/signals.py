"""What makes a line worth showing: it reports trouble, its shape is rare, or it has words that were asked for."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from infold.folders.lines.dates import MONTHS
from infold.folders.protocol import Context

# Matched against lower-case text. Words joined by `_`, `/` or `.` are names, such as `errors.go`, and do not count.
_TROUBLE = re.compile(
    r"(?<![\w/.\\-])(?:e(?:rr(?:ors?|ored|no|eurs?|ore|o)?|xceptions?|merg(?:ency)?|conn[a-z]+|noent|acces|perm)"
    r"|f(?:ail(?:s|ed|ing|ures?)?|atal|orbidden|ehler[a-z]*|ehlgeschlagen|allo|allito|alló|alha|alhou|out|el)"
    r"|c(?:rit(?:ical)?|rash(?:ed)?|annot|an't|ould not|ouldn't|orrupt(?:ed)?|ore dumped)"
    r"|p(?:anic(?:ked)?)|t(?:raceback|imed out)|s(?:evere|egfault|egmentation fault|ig(?:segv|abrt|kill|bus))"
    r"|d(?:enied|eadlock)|r(?:efused|ejected)|k(?:illed)|a(?:bort(?:ed|ing)?)|i(?:nvalid|llegal)"
    r"|o(?:om|om-kill(?:er)?|omkilled|ut of memory)|n(?:ot ok|ot found|o such|o space left)"
    r"|un(?:able to|authori[sz]ed|handled|caught|reachable|expected|defined reference)"
    r"|échec|échoué|błąd|hata|chyba|hiba|virhe|lỗi|gagal|kesalahan)(?![\w/\\]|\.\w)"
)
_TROUBLE_ANYWHERE = re.compile(
    "错误|失败|异常|致命|崩溃|超时|拒绝|无法|錯誤|失敗|異常|エラー|例外|障害|오류|에러|실패|예외"
    "|ошибк|сбой|не удалось|исключени|помилк|σφάλμα|خطأ|فشل|خطا|שגיאה|त्रुटि|ผิดพลาด|[✗✘✕✖❌⨯]"
)
_SHOUTED = re.compile(r"\b(?:ERROR|FATAL|FAIL|CRITICAL|panic:|error(?:\[\w{1,60}\])?:)|\B(?:Error|Exception):")
_PARTS_OF_FAILURES = ("rror", "ERROR", "FA", "CRIT", "panic:", "xception:")
_THROWN = re.compile(r"\B(?:Error|Exception)(?![\w(/.])|^[EF]\d{4} ")
_NONE_OF_IT = re.compile(
    r"\b(?:0|no|zero|without) (?:errors?|fail(?:ed|ures?|ing)?)\b"
    r"|\b(?:err(?:ors?)?|fail(?:ed|ures?)?)\"? ?[:=] ?(?:0(?![\w.])|null|<?nil|none|false|\"\"|\[\])"
)
# A cheap first test: every word above has one of these in it, or a letter outside ASCII.
_STEMS = re.compile(
    r"e(?:rr|xc|merg|conn|noent|acces|perm)|f(?:a[ilt]|orb|e[hl]|out)|c(?:rit|rash|an[n']|ould|or[re]|hyb)|panic|traceb"
    r"|timed|s(?:ever|eg|ig)|de(?:ni|adl)|re(?:fu|je)|kill|abort|inval|illeg|o(?:om|ut of)|not? |un[acdehr]"
    r"|h(?:ata|iba)|virhe|gagal|kesal|^[ef]\d"
)

_VARIABLE = re.compile(
    r"(?<![\w.~@%+-])(?:[\w.~@%+-]*+[/\\][^\s\"',;()\[\]<>]*+|[A-Za-z_.~@%+-]*+\d[\w.~@%+:-]*+)"
    rf"|\b(?:{MONTHS}|Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b"
)
_RUNS = re.compile(r"#(?:[ ,:]*+#)++")

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\u0e00-\u0e7f"
_WORDS = re.compile(rf"([{_CJK}]+)|[^\W{_CJK}]+(?:[.-][^\W{_CJK}]+)*+")
_SHORT = 100_000  # Characters of a text that a cache may hold on to.
_TERMS_READ = 4000  # A pasted document is not a question; its two ends usually hold what is asked.
_QUESTION = 300  # Characters. In a request this short, every word counts.
_ANY_WORD_IN, _WORD_OF_QUESTION_IN, _NAME_IN = 4, 20, 60  # Lines that a term may be in.
# A word with a capital in mid-sentence, or one with a digit, dot, dash, underscore or capital inside it.
_NAME = re.compile(r"\b(?:(?<=[a-z] )(?=[A-Z])|(?=\w[^\W\dA-Z_]*+(?:[\dA-Z_]|[.-]\w)))\w++(?:[.-]\w++)*+")
_PATH = re.compile(r"(?<![\w./-])(?:[\w.-]++/)++[\w-]++(?:\.\w++)*+")
_COMMON = frozenset(
    """about after again all also and any are bash because been before being both but can cat check could does doing
    done each echo else file files find first for from get give going good grep had has have head help here how into its
    just know let like list look make many may more most much need next not now off okay once one only other our out
    over please run same see sed should show some step such sure tail tell than thanks that the their them then there
    these they this those through too try use used using very want was way well went were what when where which while
    who why will with would yes you your""".split()  # noqa: SIM905
)


def is_error(line: str) -> bool:
    """Whether a line reports trouble, in any common language. "0 errors" and `errors.go` do not."""
    lower = line.lower()
    if not line.isascii():
        if _TROUBLE_ANYWHERE.search(lower):
            return True
    elif not _STEMS.search(lower):
        return False
    if is_failure(line) or _THROWN.search(line):
        return True
    return bool(_TROUBLE.search(lower) and _TROUBLE.search(_NONE_OF_IT.sub("", lower)))


def is_failure(line: str) -> bool:
    """Whether a line has an error level or a raised error: past doubt, wherever it stands."""
    may_be = any(map(line.__contains__, _PARTS_OF_FAILURES))  # Far cheaper than the pattern.
    return may_be and bool(_SHOUTED.search(line))


def shape(line: str) -> str:
    """The line with `#` for each number, id, time and path, so that lines from one template compare equal."""
    return _RUNS.sub("#", " ".join(_VARIABLE.sub("#", line).split()))


def skeletons(lines: Sequence[str]) -> list[str]:
    """The lines without their digits: a rough `shape`, a hundred times cheaper."""
    text = "\n".join(lines).encode(errors="replace").translate(None, b"0123456789").decode()
    return text.split("\n") if lines else []


def sample(text: str, each: int = 6) -> tuple[str, ...]:
    """A few lines from the start, the end and two places between, to judge a text of any size by."""
    if len(text) < _SHORT:
        return _sample(text, each)
    return _sample.__wrapped__(text, each)  # The cache would keep a huge text alive.


@lru_cache(maxsize=4)  # One folder after another asks.
def _sample(text: str, each: int) -> tuple[str, ...]:
    lines: dict[int, str] = {}  # By where each starts, since the stretches of a short text overlap.
    for place in (0, len(text) // 3, len(text) * 2 // 3, _start_of_last(text, each)):
        at = _start_of_line_from(text, place)
        for _ in range(each):
            stop = text.find("\n", at, at + 4000)
            lines[at] = text[at : at + 300].partition("\n")[0]
            if stop < 0:
                break
            at = stop + 1
    return tuple(filter(str.strip, lines.values()))


def _start_of_last(text: str, count: int) -> int:
    """Where the last `count` lines start. It goes no further back than a very long line."""
    start = len(text)
    for _ in range(count):
        feed = text.rfind("\n", max(0, start - 2000), max(0, start - 1))
        if feed < 0:
            break
        start = feed + 1
    return start


def _start_of_line_from(text: str, place: int) -> int:
    """The first start of a line at or after that place. If none is near, the end of the text."""
    if place == 0:
        return 0
    feed = text.find("\n", place - 1, place + 4000)
    return len(text) if feed < 0 else feed + 1


def terms(text: str) -> frozenset[str]:
    """Lower-case words worth looking for. Scripts without spaces give pairs of characters."""
    if len(text) > _TERMS_READ:
        text = f"{text[: _TERMS_READ // 2]} {text[-_TERMS_READ // 2 :]}"
    found: set[str] = set()
    for match in _WORDS.finditer(text.lower()):
        word = match[0]
        if match[1]:
            found.update(word[at : at + 2] for at in range(len(word) - 1))
        elif len(word) >= 3 and word not in _COMMON:
            found.add(word)
    return frozenset(found)


def asked(context: Context) -> frozenset[str]:
    """The terms of the user's request and of the call's arguments."""
    return terms(context.request) | terms(" ".join(context.call.strings()))


def named(lines: Sequence[str], context: Context) -> list[int]:
    """Indexes of the lines that hold what was asked for.

    The more a term looks like a name, the more lines it may be in and still single them out.
    """
    request = context.request[:_TERMS_READ]
    text = "\n".join(lines).lower()
    most = dict.fromkeys(asked(context), _ANY_WORD_IN)
    if len(request) <= _QUESTION:
        most |= dict.fromkeys(terms(request), _WORD_OF_QUESTION_IN)
    names = {name.lower() for name in _NAME.findall(request)}.intersection(most)
    most |= dict.fromkeys([*names, *_PATH.findall(request.lower())], _NAME_IN)
    for pair in pairwise(re.findall(r"\w+", request.lower()) if len(request) <= _QUESTION else []):
        phrase = " ".join(pair)
        if _COMMON.isdisjoint(pair) and phrase in text:
            # "Slate Mirror" names one thing, and not everything that is of slate.
            most |= {word: _ANY_WORD_IN for word in pair if word in most}
            most[phrase] = _NAME_IN
    minority = max(_ANY_WORD_IN, len(lines) // 4)
    return _holding(text, {term: min(count, minority) for term, count in most.items()})


def matching(lines: Iterable[str], wanted: Iterable[str], most: int) -> list[int]:
    """Indexes of the lines that hold a wanted term. A term found in more than `most` lines singles out nothing."""
    return _holding("\n".join(lines).lower(), dict.fromkeys(wanted, most))


def _holding(text: str, most_by_term: dict[str, int]) -> list[int]:
    found: set[int] = set()
    for term, most in most_by_term.items():
        if not 0 < text.count(term) <= most:
            continue
        position = line = 0
        while (hit := text.find(term, position)) >= 0:
            line += text.count("\n", position, hit)
            found.add(line)
            position = hit + len(term)
    return sorted(found)
