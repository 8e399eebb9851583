"""Which lines come from one template, and which of those hold an unusual value."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from infold.folders.lines import changes, signals
from infold.folders.lines.linekinds import TIME

TOO_FEW_TO_SURVEY = 10  # Lines.

_FIELD = re.compile(r'(?<!msg=)(?<!message=)(?<!msg":)(?<!message":)(?<![\w#])"[^"]{0,400}+"|[^\s,=]++')
_SEPARATOR = re.compile(r"[;|]|,(?!\d)")
_NUMBER = re.compile(r"[^\d/]{0,60}+(\d[\d.,]{0,20}+)\D{0,20}+")
_MEASURE = re.compile(r"(?<![\d.])\d++[.,]\d++(?![\d.])|\d[mµn]?s\b")  # A version or an address is none.
_MANY = 8  # Lines that differ in one word are one template only when there are this many such words.
_MOST_COLUMNS = 40
_FEW_VALUES = 16  # In a column with more, no value is rare.
_FEW_FORMS = 4
_TALLIED_VALUES = 5
_MOST_TALLIES = 3
_LONGEST_TALLIED = 30  # Characters.
_ALL_SHOWN = 5  # Lines with one rare code.
_OUTLYING = 3  # Times the usual range.


def merge(shapes: Sequence[str]) -> dict[str, str]:
    """Each distinct shape's template. Shapes merge where they differ only in single words, such as a user's name.

    Two rare words in a row are a phrase, not a value, so a line that says something new never merges.
    """
    templates = {shape: shape for shape in shapes}
    if len(shapes) < _MANY:
        return templates
    fields = [_FIELD.findall(shape) for shape in shapes]
    spread = Counter(word for words in fields for word in set(words))
    common = max(4, len(shapes) // 30)
    alike = defaultdict(list)
    for shape, words in zip(shapes, fields, strict=True):
        masked = [word if spread[word] >= common else "\n" for word in words]
        key = " ".join(masked)
        if masked.count("\n") <= max(1, len(masked) // 3) < len(masked) and "\n \n" not in key:
            alike[key].append(shape)
    for members in alike.values():
        if len(members) >= _MANY:
            templates.update(dict.fromkeys(members, members[0]))
    return templates


@dataclass
class Survey:
    """What the lines of one template hold."""

    # The lines with a rare value or an outlying number. Where some like it are not among them, a remark counts those.
    unusual: dict[int, str] = field(default_factory=dict)
    tallies: list[str] = field(default_factory=list)  # Such as "300 have 200, 100 have 404".


def survey(lines: Sequence[str], wants_extremes: bool = False) -> Survey:
    """With `wants_extremes`, the highest and lowest of each number are unusual too, however near the rest they are."""
    found = Survey()
    if len(lines) <= TOO_FEW_TO_SURVEY:
        return found
    columns = list(_columns(lines))
    for before, column in zip([("",), *columns], columns, strict=False):
        counts = Counter(column)
        if len(counts) == 1 or TIME.search(column[0], 0, 100):
            continue
        if len(counts) <= min(_FEW_VALUES, len(column) // 4):
            is_code = not _MEASURE.search(column[0])
            found.unusual = changes.phases(column) | found.unusual | _rare(column, counts, is_code)
            if is_code and _is_worth_a_tally(counts) and len(found.tallies) < _MOST_TALLIES:
                found.tallies.append(_tally(counts, before))
            continue
        found.unusual = (
            _lone_words(column, counts) | _rare_forms(column) | _outliers(column, wants_extremes) | found.unusual
        )
    return found


def _columns(lines: Sequence[str]) -> Iterator[Sequence[str]]:
    for column in zip(*(line.split(None, _MOST_COLUMNS) for line in lines), strict=False):
        if _SEPARATOR.search(column[0][:-1]) and not column[0].startswith(("/", '"http')):
            yield from zip(*(_SEPARATOR.split(value, _MOST_COLUMNS) for value in column), strict=False)
        else:
            yield column


def _is_rare(count: int, counts: Counter[str]) -> bool:
    return count * 10 <= max(counts.values())


def _is_worth_a_tally(counts: Counter[str]) -> bool:
    """One example would pass for all, though some other value is too common to be shown as rare."""
    if len(counts) > _TALLIED_VALUES or max(map(len, counts)) > _LONGEST_TALLIED:
        return False
    takes_turns = max(counts.values()) - min(counts.values()) <= 2 and all(map(str.isdigit, counts))  # Such as workers.
    return not takes_turns and sum(not _is_rare(count, counts) for count in counts.values()) > 1


def _tally(counts: Counter[str], column_before: Sequence[str]) -> str:
    """A bare number is given with the word before it, which says what it is."""
    label = ""
    if all(map(str.isdigit, counts)) and len(set(column_before)) == 1 and column_before[0].rstrip(":").isalpha():
        label = f"{column_before[0]} "
    return ", ".join(f"{count} have {label}{value.rstrip(',;')}" for value, count in counts.most_common())


def _rare(column: Sequence[str], counts: Counter[str], is_code: bool) -> dict[int, str]:
    """Of a rare measure, one example is enough. A code, such as a status, is shown each time or counted."""
    found: dict[int, str] = {}
    for value, count in counts.items():
        if _is_rare(count, counts):
            found |= _shown_or_counted(column, value) if is_code else {column.index(value): ""}
    return found


def _lone_words(column: Sequence[str], counts: Counter[str]) -> dict[int, str]:
    """In a column of many words that each recur, the few that do not."""
    lone = [value for value, count in counts.items() if count == 1]
    if len(lone) > _ALL_SHOWN:
        return {}
    return {column.index(value): "" for value in lone if not any(map(str.isdigit, value))}


def _rare_forms(column: Sequence[str]) -> dict[int, str]:
    """In a column of many values, those that are spelt unlike the rest once their digits are gone."""
    forms = signals.skeletons(column)
    counts = Counter(forms)
    found: dict[int, str] = {}
    if len(counts) > _FEW_FORMS:
        return found
    for form, count in counts.items():
        if _is_rare(count, counts):
            found |= _shown_or_counted(column, column[forms.index(form)])
    return found


def _shown_or_counted(column: Sequence[str], value: str) -> dict[int, str]:
    positions = [position for position, other in enumerate(column) if other == value]
    if len(positions) <= _ALL_SHOWN:
        return dict.fromkeys(positions, "")
    quoted = value if len(value) <= _LONGEST_TALLIED else f"{value[:_LONGEST_TALLIED]}…"
    return {positions[0]: f"1 of {len(positions)} similar lines with {quoted}"}


def _outliers(column: Sequence[str], wants_extremes: bool) -> dict[int, str]:
    if not any(map(_NUMBER.fullmatch, column[:3])):
        return {}
    size_of = _sizes(set(column))
    sizes = {position: size_of[value] for position, value in enumerate(column) if value in size_of}
    if len(sizes) <= len(column) / 2:
        return {}
    ranked = sorted(sizes, key=sizes.__getitem__)
    lowest, highest = ranked[0], ranked[-1]
    top_tenth = len(ranked) * 9 // 10
    low, high = sizes[ranked[len(ranked) // 10]], sizes[ranked[top_tenth - 1]]

    found = changes.swings(column, sizes, ranked)
    if wants_extremes and ranked != list(sizes):  # Numbers in rising order are a counter, and have no extremes.
        found[lowest] = f"no similar line has less than {column[lowest]}"
        found[highest] = f"no similar line has more than {column[highest]}"
    elif sizes[lowest] < min(low / _OUTLYING, low - 2 * (high - low)):
        found.setdefault(lowest, "")
    above = [position for position in ranked[top_tenth:] if sizes[position] > _OUTLYING * high]
    if len(above) <= 2:
        return dict.fromkeys(above, "") | found
    return found | {
        above[-2]: "",
        highest: f"the highest of {len(above)} similar lines with {column[above[0]]} or more",
    }


def _sizes(values: set[str]) -> dict[str, float]:
    """The number in each value. A comma groups thousands, unless some value can only be read with a decimal comma."""
    spelled = {value: found[1].rstrip(".,") for value in values if (found := _NUMBER.fullmatch(value))}
    with_comma = [digits for digits in spelled.values() if "," in digits]
    all_fit_groups = all(len(digits.rpartition(",")[2].partition(".")[0]) == 3 for digits in with_comma)
    some_rule_out_decimals = any("," not in digits or "." in digits for digits in spelled.values())
    comma = "" if all_fit_groups and some_rule_out_decimals else "."
    plain = {value: digits.replace(",", comma) for value, digits in spelled.items()}
    return {value: float(digits) for value, digits in plain.items() if digits.count(".") < 2}
