"""Makes the view of one result: gathers what the router needs to know, and contains its faults."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from operator import itemgetter

from infold import markers
from infold.engine.faults import Faults
from infold.engine.lineage import Slot
from infold.folders import router
from infold.folders.protocol import Allowance, Context, Folded, Folder, Shown
from infold.memo import Memo
from infold.wire.model import Call
from infold.wire.parts import Attachment

_SHORTEST_SHOWN = 120  # Characters. A reference to less would be longer than the text.
_OVERHEAD = 100  # Bytes.


# Makes one result's view from the folders. The proxy passes one that sends very large results to another process.
Route = Callable[[str, Context, Sequence[Shown], Sequence[Folder], Faults], Folded]


def route_here(
    original: str, context: Context, shown: Sequence[Shown], folders: Sequence[Folder], faults: Faults
) -> Folded:
    return router.fold(original, context, shown, folders)


class Folding:
    def __init__(
        self,
        folders: Sequence[Folder],
        excluded: Sequence[str],
        faults: Faults,
        route: Route = route_here,
    ) -> None:
        self._route = route
        self._folders = folders
        self._excluded = [pattern.lower() for pattern in excluded]
        self._faults = faults
        self._shown: Memo[str, tuple[Shown, ...]] = Memo(4 << 20)

    def excludes(self, call: Call) -> bool:
        name = call.name.lower()
        return any(fnmatchcase(name, pattern) or name.endswith(f"__{pattern}") for pattern in self._excluded)

    def fold(self, original: str, context: Context, shown: Sequence[Shown] = ()) -> Folded:
        if self.excludes(context.call):
            return Folded(original, reason="excluded by name")
        with self._faults.contained("folders"):
            return self._route(original, context, shown, self._folders, self._faults)
        return Folded(original, reason="a folder failed")

    @staticmethod
    @cache  # Once is enough for a process.
    def warm_up() -> None:
        """Loads the vocabulary and compiles the commonest patterns, which spares the first request."""
        call = Call("", "sh", {"command": "cd logs && ./report | sort"})
        for line in ("item {0} took {0} ms", "src/part_{0}/main.py", '{{"id": {0}, "name": "item {0}"}}'):
            text = "\n".join(map(line.format, range(60)))
            router.fold(text, Context(markers.id_of(text), call, allowance=Allowance()), (), router.built_in())

    def shown(self, slots: Sequence[Slot], calls: Sequence[tuple[int, Call]], visible_from: int) -> list[Shown]:
        """What the model sees of these results and calls, in order. Each call comes with the index of its item."""
        self._shown.expect(sum([len(slot.result.text) for slot in slots]) + _OVERHEAD * (len(slots) + len(calls)))
        arguments = ((index, self._arguments(call)) for index, call in calls if index >= visible_from)
        entries = [entry for entry in arguments if entry[1]]
        results = (slot for slot in slots if slot.index >= visible_from and not isinstance(slot.result, Attachment))
        entries += [(slot.index, self._result(slot)) for slot in results]
        entries.sort(key=itemgetter(0))
        return [each for _, some in entries for each in some]

    def _result(self, slot: Slot) -> tuple[Shown, ...]:
        key = slot.pin.shown + slot.call.digest
        if known := self._shown.get(key):
            return known
        shown = Shown(slot.pin.shown, slot.call, slot.result.text, slot.view)
        return self._shown.put(key, (shown,), _OVERHEAD + len(slot.result.text))

    def _arguments(self, call: Call) -> tuple[Shown, ...]:
        if (known := self._shown.get(call.digest)) is not None:
            return known
        texts = [text for text in call.strings() if len(text) >= _SHORTEST_SHOWN and "\n" in text]
        shown = tuple(Shown(f"{call.digest}:{n}", call, text, text, is_argument=True) for n, text in enumerate(texts))
        return self._shown.put(call.digest, shown, _OVERHEAD + sum(map(len, texts)))


def source_of(reference: str) -> str:
    """The `Pin.shown` or the call's digest that a reference depends on."""
    return reference.partition(":")[0]
