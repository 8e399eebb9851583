"""Settings: flags over `INFOLD_*` variables over one TOML file. Each field below is all three."""

import math
import os
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, get_args
from urllib.parse import urlsplit

from infold import charsets
from infold.errors import SettingError, why_unreadable

Mode = Literal["lossless", "append", "auto", "checkpoint"]
LogFormat = Literal["text", "json"]
Parser = Callable[[Any], Any]

# What `full` turns on, unless the user has set it otherwise.
_FULL = {"mode": "checkpoint", "serve_unfold": True, "defer_tools": True, "fold_media": True, "manage_cache": True}


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("expected text")
    return value


def _path(value: Any) -> Path:
    path = Path(value if isinstance(value, Path) else _text(value))
    with suppress(RuntimeError):  # As in a shell, "~name" of no user is a name like any other.
        path = path.expanduser()
    return path.absolute()


def _switch(value: Any) -> bool:
    word = str(value).lower()
    if word not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ValueError("expected true or false")
    return word in ("1", "true", "yes", "on")


def _names(value: Any) -> tuple[str, ...]:
    entries = value if isinstance(value, list | tuple) else [value]
    return tuple(name.strip() for entry in entries for name in _text(entry).split(",") if name.strip())


def _url(value: Any) -> str:
    text = _text(value)
    with suppress(ValueError):  # The parser's own message may quote a password.
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return text
    raise ValueError("expected a valid URL that starts with http:// or https://")


def _postgres(value: Any) -> str:
    if not _text(value).startswith(("postgresql://", "postgres://")):
        raise ValueError("expected a URL that starts with postgresql://. INFOLD_HOME moves the default SQLite store")
    return str(value)


def _tenant(value: Any) -> str:
    if not re.fullmatch(r"[\w.@-]{1,64}", _text(value)):
        raise ValueError("expected a tenant's name of up to 64 letters, digits and the signs _ . @ -")
    return str(value)


def _tokens(value: Any) -> tuple[tuple[str, str], ...]:
    """(tenant, token). A name may repeat, which is how a token is rotated."""
    lines = value.splitlines() if isinstance(value, str) else value
    names: dict[str, str] = {}
    for name, _, token in (entry.partition(":") for entry in _names(lines)):
        name, token = name.strip(), token.strip()
        if not re.fullmatch(r"[A-Za-z0-9_.~-]{16,}", token):
            raise ValueError("expected NAME:TOKEN, each token of 16 or more letters, digits and the signs _ . ~ -")
        if names.setdefault(token, _tenant(name)) != name:
            raise ValueError(f"{names[token]} and {name} have the same token")
    if not names:
        raise ValueError("expected at least one NAME:TOKEN")
    return tuple((name, token) for token, name in names.items())


def _image_size(value: Any) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{2,5}) ?[x×*] ?(\d{2,5})", _text(value), re.IGNORECASE)
    if found is None or not int(found[1]) or not int(found[2]):
        raise ValueError("expected a width and a height in pixels, as in 1280x720")
    if find_spec("PIL") is None:
        raise SettingError("shrinking images needs an extra; in infold's clone: pip install '.[images]'")
    return int(found[1]), int(found[2])


def one_of(*words: str) -> Parser:
    def parse(value: Any) -> Any:
        if value not in words:
            raise ValueError(f"expected {', '.join(words[:-1])} or {words[-1]}")
        return value

    return parse


def number(kind: Callable[[str], float], low: float, high: float = math.inf) -> Parser:
    def parse(value: Any) -> float:
        try:
            amount = kind(str(value))
        except ValueError:
            amount = math.nan
        if not low <= amount <= min(high, 1e15):
            limits = f"from {low} to {high}" if high < math.inf else f"of {low} or more"
            raise ValueError(f"expected a {'whole ' if kind is int else ''}number {limits}")
        return amount

    return parse


@dataclass(frozen=True)
class OwnPrice:
    """A price that the user has set."""

    model: str  # A name or a glob.
    tiers: tuple[tuple[str, float], ...] = ()  # Dollars for a million tokens.
    discount: float = 0


_PRICE_TIERS = ("input", "read", "write", "write_long", "output")


def _table(value: Any, expected: str) -> dict[str, Any]:
    if isinstance(value, str):  # A variable holds an inline table.
        with suppress(tomllib.TOMLDecodeError):
            value = tomllib.loads(f"table = {value}")["table"]
    if not isinstance(value, dict):
        raise ValueError(f"expected {expected}")
    return value


def _prices(value: Any) -> tuple[OwnPrice, ...]:
    models = _table(value, 'a table of models, such as { "qwen*" = { input = 0.2, output = 0.8 } }')
    return tuple(price for model, entry in models.items() for price in _prices_of(model, entry))


def _prices_of(model: str, entry: Any) -> Iterator[OwnPrice]:
    if not isinstance(entry, dict) or not entry:
        raise ValueError(f'expected a table for the model {model!r}, such as [prices."{model}"] with input = 0.2')
    given = {}
    for key, value in entry.items():
        if isinstance(value, dict):  # TOML reads an unquoted gpt-5.5 as the table 5 inside the table gpt-5.
            yield from _prices_of(f"{model}.{key}", value)
        elif key in (*_PRICE_TIERS, "discount"):
            try:
                given[key] = number(float, 0, 1 if key == "discount" else math.inf)(value)
            except ValueError as error:
                raise ValueError(f"{key} of {model!r}: {error}") from None
        elif key in _FIELDS:
            raise ValueError(f"{key!r} is a setting, and no price of {model!r}. Move it above the first [table]")
        else:
            raise ValueError(f"{model!r} has no price {key!r}: expected {', '.join(_PRICE_TIERS)} or discount")
    if given:
        discount = given.pop("discount", 0)
        yield OwnPrice(model, tuple(given.items()), discount)


def _agents(value: Any) -> dict[str, Any]:
    """`agents.described` checks each entry."""
    return _table(value, "a table for each agent, such as [agents.mine]")


def _state_folder() -> Path:
    from platformdirs import user_state_path

    return user_state_path("infold", appauthor=False)


def _by(parser: Parser, secret: bool = False) -> dict[str, Any]:
    return {"parser": parser, "secret": secret}


@dataclass(frozen=True)
class Settings:
    home: Path = field(default_factory=_state_folder, metadata=_by(_path))
    store_mb: float = field(default=1024, metadata=_by(number(float, 1)))
    store: str | None = field(default=None, repr=False, metadata=_by(_postgres, secret=True))
    tenant: str = field(default="", metadata=_by(_tenant))
    tokens: tuple[tuple[str, str], ...] = field(default=(), repr=False, metadata=_by(_tokens, secret=True))
    host: str = field(default="127.0.0.1", metadata=_by(_text))
    port: int = field(default=8377, metadata=_by(number(int, 0, 65535)))
    log_format: LogFormat = field(default="text", metadata=_by(one_of(*get_args(LogFormat))))
    drain_seconds: float = field(default=25, metadata=_by(number(float, 0)))
    upstream: str | None = field(default=None, metadata=_by(_url, secret=True))
    anthropic_upstream: str | None = field(default=None, metadata=_by(_url, secret=True))
    openai_upstream: str | None = field(default=None, metadata=_by(_url, secret=True))
    gemini_upstream: str | None = field(default=None, metadata=_by(_url, secret=True))
    mode: Mode = field(default="auto", metadata=_by(one_of(*get_args(Mode))))
    context_budget: int | None = field(default=None, metadata=_by(number(int, 1000)))
    assume_unfold: bool = field(default=False, metadata=_by(_switch))
    full: bool = field(default=False, metadata=_by(_switch))
    serve_unfold: bool = field(default=False, metadata=_by(_switch))
    defer_tools: bool = field(default=False, metadata=_by(_switch))
    fold_media: bool = field(default=False, metadata=_by(_switch))
    max_image: tuple[int, int] | None = field(default=None, metadata=_by(_image_size))
    exclude_tools: tuple[str, ...] = field(default=(), metadata=_by(_names))
    project: str = field(default="", metadata=_by(_text))
    record_dir: Path | None = field(default=None, metadata=_by(_path))
    prices: tuple[OwnPrice, ...] = field(default=(), metadata=_by(_prices))
    agents: dict[str, Any] = field(default_factory=dict, hash=False, metadata=_by(_agents, secret=True))
    holdout: float = field(default=0.0, metadata=_by(number(float, 0, 1)))
    keep_warm: bool = field(default=False, metadata=_by(_switch))
    keep_warm_cap: float = field(default=2.0, metadata=_by(number(float, 0)))
    manage_cache: bool = field(default=False, metadata=_by(_switch))
    remaining_calls: float | None = field(default=None, metadata=_by(number(float, 1)))
    cache_alive: float | None = field(default=None, metadata=_by(number(float, 0, 1)))

    @property
    def edits_history(self) -> bool:
        """Whether the mode allows changes to what has been sent."""
        return self.mode in ("auto", "checkpoint")


def load(**flags: Any) -> Settings:
    """A flag of None and a blank value both count as not given."""
    return Settings(**_given(flags))


def for_agents(**flags: Any) -> Settings:
    """The same for a coding agent, whose conversations are long enough for checkpoints to be the default."""
    defaults: dict[str, Any] = {"mode": "checkpoint"}
    return Settings(**(defaults | _given(flags)))


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    values = {}
    for name, value in flags.items():
        if not _blank(value):
            values[name] = _parse(name, value, "--" + name.replace("_", "-"))
    for name in _FIELDS:
        variable = f"INFOLD_{name.upper()}"
        value = os.environ.get(variable, "")
        is_from_kubernetes = name == "port" and value.startswith("tcp://")  # Every pod has it, for a service so named.
        if name not in values and not _blank(value) and not is_from_kubernetes:
            values[name] = _parse(name, value, variable)
    file = config_file(values.get("home"))
    for name, value in _read(file, required=not _blank(os.environ.get("INFOLD_CONFIG"))).items():
        if name not in _FIELDS:
            raise SettingError(f"{file}: there is no setting {name!r}. {_advice(name)}")
        if not _blank(value):
            values.setdefault(name, _parse(name, value, f"{name} in {file}"))
    return _FULL | values if values.get("full") else values


def config_file(home: Path | None = None) -> Path:
    """Where the settings file is looked for. A `home` that the file itself sets does not move it."""
    if named := os.environ.get("INFOLD_CONFIG", "").strip():
        return _path(named)
    return _path(home or os.environ.get("INFOLD_HOME", "").strip() or _state_folder()) / "config.toml"


_FIELDS = {each.name: each.metadata for each in fields(Settings)}


def _blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def nearest(unknown: str) -> str | None:
    """The setting that a key or a variable was probably meant to be."""
    from difflib import get_close_matches

    near = get_close_matches(unknown.lower().removeprefix("infold_"), _FIELDS, n=1, cutoff=0.7)
    return near[0] if near else None


def _advice(unknown: str) -> str:
    near = nearest(unknown)
    return f"Did you mean {near!r}?" if near else f"The settings are {', '.join(_FIELDS)}"


def _parse(name: str, value: Any, source: str) -> Any:
    try:
        return _FIELDS[name]["parser"](value.strip() if isinstance(value, str) else value)
    except ValueError as error:
        # A table's own message names the key at fault, and a SettingError is not about the value.
        is_explained = isinstance(value, dict) or isinstance(error, SettingError)
        shown = "" if _FIELDS[name]["secret"] or is_explained else f", not {value!r}"
        raise SettingError(f"{source}: {error}{shown}") from None


def _read(file: Path, required: bool) -> dict[str, Any]:
    try:
        return tomllib.loads(charsets.decode(file.read_bytes()))
    except (OSError, ValueError) as error:
        if isinstance(error, FileNotFoundError | NotADirectoryError) and not required:
            return {}
        raise SettingError(f"cannot read the settings file {file}: {why_unreadable(error)}") from None
