"""A command's output with each line classified, and its lines gathered by the template that they come from."""

import re
from collections import defaultdict

from infold.folders.lines import linekinds, signals, templates
from infold.folders.lines.linekinds import Kind
from infold.folders.lines.selection import LONG_LINE

_WORD_AS_VALUE = re.compile(r"(?<=\w=)(?<!level=)(?<!msg=)[A-Za-z_]++(?!\S)")

Similar = list[int]  # The indexes of lines from one template, in order.


class Output:
    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.bodies = [linekinds.body(line) for line in lines]  # Less the times and tags before them.
        self.skeletons = signals.skeletons(lines)
        self.kinds = linekinds.classify(lines, self.bodies, self.skeletons)
        self._by_kind: dict[Kind, list[int]] = defaultdict(list)
        for index, kind in enumerate(self.kinds):
            self._by_kind[kind].append(index)
        self._shapes: dict[str, str] = {}  # By skeleton, since lines with one skeleton have one shape.

    def of_kind(self, kind: Kind) -> list[int]:
        return self._by_kind[kind]

    def shape(self, index: int) -> str:
        skeleton = self.skeletons[index]
        if skeleton not in self._shapes:
            self._shapes[skeleton] = _shape(self.lines[index])
        return self._shapes[skeleton]

    def similar(self, kind: Kind) -> list[Similar]:
        indexes = self.of_kind(kind)
        shapes = [self.shape(index) for index in indexes]
        template_of = templates.merge(list(dict.fromkeys(shapes)))
        groups = defaultdict(list)
        for index, shape in zip(indexes, shapes, strict=True):
            groups[template_of[shape]].append(index)
        return list(groups.values())

    def size(self, indexes: list[int]) -> int:
        return sum(len(self.bodies[index]) + 1 for index in indexes)


def _shape(line: str) -> str:
    # An access log's line ends with a referrer and a user agent, which are values though they are made of words.
    if line.rstrip().endswith('"') and " HTTP/" in line and line.count('"') >= 6:
        line = line.rsplit('"', 4)[0]
    # `status=paid` and `status=held` are one template, so that what is counted of its lines is counted of them all.
    return signals.shape(_WORD_AS_VALUE.sub("0", line[:LONG_LINE].removeprefix("\ufeff")))
