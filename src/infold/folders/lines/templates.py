"""Which lines come from one template, and which of those hold an unusual value."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from infold.folders.lines import signals
from infold.folders.lines.linekinds import TIME

_FIELD = re.compile(r'(?<!msg=)(?<!message=)(?<!msg":)(?<!message":)(?<![\w#])"[^"]{0,400}+"|[^\s,=]++')
_COMMA = re.compile(r"[;|]|,(?!\d)")
_NUMBER = re.compile(r"[^\d/]{0,60}+(\d[\d.,]{0,20}+)\D{0,20}+")
_MANY = 8  # Lines that differ in one word are one template only when there are this many such words.
_FEW_VALUES = 16


def merge(shapes: Sequence[str]) -> dict[str, str]:
    """Each distinct shape's template. Shapes merge where they differ only in single words, such as a user's name.

    Two rare words in a row are a phrase, not a value, so a line that says something new never merges.
    """
    templates = {shape: shape for shape in shapes}
    if len(shapes) < _MANY:
        return templates
    fields = [_FIELD.findall(shape) for shape in shapes]
    spread = Counter(field for each in fields for field in set(each))
    common = max(4, len(shapes) // 30)
    alike = defaultdict(list)
    for shape, each in zip(shapes, fields, strict=True):
        masked = [field if spread[field] >= common else "\n" for field in each]
        key = " ".join(masked)
        if masked.count("\n") <= max(1, len(masked) // 3) < len(masked) and "\n \n" not in key:
            alike[key].append(shape)
    for members in alike.values():
        if len(members) >= _MANY:
            templates.update(dict.fromkeys(members, members[0]))
    return templates


def unusual(lines: Sequence[str]) -> Iterator[int]:
    """Indexes of lines from one template that hold a rare value or an outlying number."""
    for column in _columns(lines):
        counts = Counter(column)
        if len(counts) == 1 or TIME.search(column[0][:100]):
            continue
        if len(counts) <= min(_FEW_VALUES, len(column) // 4):
            yield from _rare(column, counts)
            continue
        forms = signals.skeletons(column)
        if len(counts := Counter(forms)) <= 4:
            yield from _rare(forms, counts)
        yield from _outliers(column)


def _columns(lines: Sequence[str]) -> Iterator[Sequence[str]]:
    for column in zip(*(line.split(None, 40) for line in lines), strict=False):
        if _COMMA.search(column[0][:-1]) and not column[0].startswith(("/", '"http')):
            yield from zip(*(_COMMA.split(value, 40) for value in column), strict=False)
        else:
            yield column


def _rare(column: Sequence[str], counts: Counter[str]) -> Iterator[int]:
    most = max(counts.values())
    return (column.index(value) for value, count in counts.items() if count * 10 <= most)


def _outliers(column: Sequence[str]) -> Iterator[int]:
    if not any(map(_NUMBER.fullmatch, column[:3])):
        return
    spelled = {value: found[1].rstrip(".,") for value in set(column) if (found := _NUMBER.fullmatch(value))}
    grouped = any("," not in digits or "." in digits for digits in spelled.values()) and all(
        len(digits.rpartition(",")[2].partition(".")[0]) == 3 for digits in spelled.values() if "," in digits
    )
    plain = {value: digits.replace(",", "" if grouped else ".") for value, digits in spelled.items()}
    sizes = {value: float(digits) for value, digits in plain.items() if digits.count(".") < 2}
    ranked = sorted(filter(sizes.__contains__, column), key=sizes.__getitem__)
    if len(ranked) > len(column) / 2:
        low, high = sizes[ranked[len(ranked) // 10]], sizes[ranked[len(ranked) * 9 // 10 - 1]]
        yield from (column.index(value) for value in ranked[-2:] if sizes[value] > 3 * high)
        if sizes[ranked[0]] < min(low / 3, low - 2 * (high - low)):
            yield column.index(ranked[0])
