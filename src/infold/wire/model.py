"""What infold needs to know of a request and its answer, whatever the API."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Call:
    """A tool call. Arguments that are not a JSON object, such as a patch or a script, are under "input"."""

    id: str = ""
    name: str = ""
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def strings(self) -> Iterator[str]:
        """Every string among the arguments, at any depth."""
        return strings_in(self.arguments)


def strings_in(value: Any) -> Iterator[str]:
    stack = [value]
    while stack:
        value = stack.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, Mapping):
            stack.extend(reversed(list(value.values())))
        elif isinstance(value, list):
            stack.extend(reversed(value))
