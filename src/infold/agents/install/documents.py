"""The kinds of settings file that agents have. Each is edited as text, and keeps its comments."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import tomlkit

from infold.agents import config
from infold.agents.install import jsonc


class Format(Protocol):
    def load(self, text: str) -> dict[str, Any]:
        """Raises `ValueError`."""

    def put(self, text: str, path: Sequence[str], value: Any) -> str:
        """All of the path but its last key must exist."""

    def remove(self, text: str, path: Sequence[str]) -> str: ...


class Toml:
    def load(self, text: str) -> dict[str, Any]:
        return tomlkit.parse(text).unwrap()

    def put(self, text: str, path: Sequence[str], value: Any) -> str:
        document = tomlkit.parse(text)
        parent = self._parent(document, path)
        is_dotted = any(key and key.key == path[0] and key.is_dotted() for key, _ in document.body)
        if is_dotted and isinstance(value, dict):  # A table with a heading would swallow the keys below it.
            table = tomlkit.inline_table()
            table.update(value)
            value = table
        parent[path[-1]] = value
        edited = document.as_string()
        if "\r\n" in text:  # tomlkit ends its own lines with a bare line feed.
            edited = edited.replace("\r\n", "\n").replace("\n", "\r\n")
        return edited

    def remove(self, text: str, path: Sequence[str]) -> str:
        document = tomlkit.parse(text)
        del self._parent(document, path)[path[-1]]
        return document.as_string()

    @staticmethod
    def _parent(table: Any, path: Sequence[str]) -> Any:
        for key in path[:-1]:
            table = table[key]
        return table


class Dotenv:
    def load(self, text: str) -> dict[str, Any]:
        return config.parse_dotenv(text)

    def put(self, text: str, path: Sequence[str], value: Any) -> str:
        quoted = f'"{value}"'
        if line := config.dotenv_lines(text).get(path[0]):
            return text[: line.start("value")] + quoted + text[line.end("value") :]
        newline = "\r\n" if "\r\n" in text else "\n"
        if text and not text.endswith("\n"):
            text += newline
        return f"{text}{path[0]}={quoted}{newline}"

    def remove(self, text: str, path: Sequence[str]) -> str:
        line = config.dotenv_lines(text)[path[0]]
        return text[: line.start()] + text[line.end() :]


def format_of(file: Path) -> Format:
    if file.suffix == ".toml":
        return Toml()
    if file.name == ".env":
        return Dotenv()
    return jsonc
