"""What each API must say so that its responses can be merged. A *round* is one of the provider's responses."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

from infold.wire import jsontext
from infold.wire.base import Json, number, objects
from infold.wire.edits import Add, Edit, Replace
from infold.wire.jsontext import Path
from infold.wire.request import Request


@dataclass(frozen=True, slots=True)
class Hidden:
    """What the client must not see."""

    tool: str = ""  # The name under which infold serves unfold.
    searches: bool = False

    def is_tool(self, name: Any) -> bool:
        return bool(self.tool) and name == self.tool


class Signed(NamedTuple):
    """A reply that is still coming, up to its latest signed thinking."""

    signature: str
    entry: Json


class Merger(ABC):
    """Serves one call of a client. Each method that returns events returns those that the client may have now."""

    names_events: ClassVar[bool] = False  # Whether the stream has `event:` lines.
    results_field: ClassVar[str] = ""  # Where all the results of one reply share an entry: its field for them.
    follows_path: ClassVar[Path] = ()  # Where a request names the response that it continues.
    output_counts: ClassVar[tuple[str, ...]]  # The fields of a usage object that add up over rounds.

    def __init__(self, hidden: Hidden, earlier_usage: Sequence[Json] = ()) -> None:
        self.hidden = hidden
        self.earlier_usage = list(earlier_usage)
        self.is_first_round = True  # Of those that the client sees.
        self._begin_round()

    def _begin_round(self) -> None:
        self.id = ""
        self.usage: Json = {}
        self.is_complete = False
        self.has_hidden = False

    def next_round(self) -> list[Json]:
        """Goes on after a round that the client has seen."""
        leftovers = self._leftovers()
        self.earlier_usage.append(self.usage)
        self.is_first_round = False
        self._begin_round()
        return leftovers

    def started_over(self) -> Self:
        """A merger to go on with after a round that the client does not get. Only its usage still counts."""
        return type(self)(self.hidden, [*self.earlier_usage, self.usage])

    @property
    def is_edited(self) -> bool:
        """False while the client can have the provider's response as it is."""
        return self.has_hidden or bool(self.earlier_usage)

    @abstractmethod
    def take(self, event: Json) -> list[Json]:
        """Takes one event of a stream. An event that needs no change is returned as the same object."""

    @abstractmethod
    def closing(self) -> list[Json]:
        """The events that end the client's stream, which `take` has held back."""

    @abstractmethod
    def take_whole(self, response: Json) -> Json:
        """Takes a response that is not streamed, and returns it as the client gets it if it is the last."""

    @abstractmethod
    def entries(self) -> list[Json]:
        """This round's reply, whole, as it goes into the history."""

    @classmethod
    @abstractmethod
    def is_structured(cls, fields: Mapping[str, Any]) -> bool:
        """Whether the request asks for text that follows a schema."""

    @classmethod
    @abstractmethod
    def forbid_calls(cls, request: Request) -> Edit: ...

    @classmethod
    def can_merge(cls, request: Request) -> bool:
        return True

    @classmethod
    def fit_to_send(cls, entries: list[Json], request: Request) -> list[Json]:
        """The reply to this request, less what the provider would not take back."""
        return entries

    @classmethod
    def result_entries(cls, results: list[Json]) -> list[Json]:
        return [{"role": "user", cls.results_field: results}] if cls.results_field else results

    @classmethod
    def to_be_cached(cls, entries: list[Json], request: Request) -> list[Json]:
        """A round and its results, as they are first sent at the end of this request."""
        return entries

    def carried_over(self, request: Request) -> list[Edit]:
        """The edits with which a request keeps what this round has set up at the provider."""
        return []

    def signed_so_far(self) -> Signed | None:
        """None unless this round has thinking that is signed over the history."""
        return None

    def error_event(self, error: Json) -> Json:
        """`error` is an error body in this API's shape."""
        return error

    def _leftovers(self) -> list[Json]:
        """What was held back with the end of a round, and must go out although the round is not the last."""
        return []

    def _total_usage(self) -> Json:
        """Clients take the input for the context's size, so that is the last round's. `iterations` lists them all."""
        if not self.earlier_usage or not self.usage:
            return self.usage
        total = dict(self.usage)
        earlier_output = 0
        for name in self.output_counts:
            more = sum_of(name, self.earlier_usage)
            if more:
                total[name] = number(total.get(name)) + more
                earlier_output += more
        for name in total.keys() & {"total_tokens", "totalTokenCount"}:
            total[name] = number(total[name]) + earlier_output
        return total | self._itemised()

    def _itemised(self) -> Json:
        rounds = [*self.earlier_usage, self.usage]
        return {"iterations": [each for usage in rounds for each in _iterations(usage)]}


def sum_of(name: str, usages: Sequence[Json]) -> int:
    return sum(number(usage.get(name)) for usage in usages)


def first_of(listed: Any) -> Json:
    """The first choice or candidate, which is the only one."""
    return next((each for _, each in objects(listed)), {})


def without(holder: Json, *names: str) -> Json:
    return {name: value for name, value in holder.items() if name not in names}


def setting(request: Request, name: str, value: Any) -> Edit:
    """Gives a field of the request this value, whether it had one or not."""
    if name in request.fields.spans:
        return Replace((name,), jsontext.dumps(value))
    return Add((), name, jsontext.dumps(value))


def _iterations(usage: Json) -> list[Any]:
    listed = usage.get("iterations")
    if isinstance(listed, list) and listed:
        return listed
    return [usage | {"type": "message"}]
