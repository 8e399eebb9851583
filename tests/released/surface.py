"""Describes the public surface as plain data, so that today's can be compared with the released one."""

import dataclasses
import inspect
import symtable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import typer.main

from infold import cli
from infold.settings import Settings

MODULES = (
    "infold",
    "infold.markers",
    "infold.folders.protocol",
    "infold.transcripts",
    "infold.measure.replay",
    "infold.measure.conformance",
)
ADAPTERS = {
    "infold.integrations.langchain": "Infold",
    "infold.integrations.litellm": "callback",
    "infold.integrations.openai_agents": "Runner",
    "infold.integrations.pydantic_ai": "Infold",
}
_PLAIN = (str, int, float, bool, tuple, type(None))
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def lost(released, today, where=""):
    """Says what the released description has and today's lacks or has changed. Additions are no loss."""
    if released is None:  # A field that was null, so that its type is not known.
        return []
    if where.endswith("/required"):
        return [f"{where} has gained {name}" for name in today if name not in released]
    if not isinstance(released, dict) or not isinstance(today, dict):
        return [] if released == today else [f"{where} was {released!r}, and is {today!r}"]
    losses = []
    for name, value in released.items():
        if name in today:
            losses += lost(value, today[name], f"{where}/{name}")
        else:
            losses.append(f"{where}/{name} is gone")
    return losses


def python(names_of):
    described = {}
    for name in MODULES:
        module = import_module(name)
        described[name] = {each: describe(getattr(module, each)) for each in names_of(module)}
    return described


def all_names(module):
    return [name for name in dir(module) if not name.startswith("_")]


def own_names(module):
    """What a module offers, without what it only imports."""
    if hasattr(module, "__all__"):
        return module.__all__
    assigned = [symbol.get_name() for symbol in _symbols(module.__name__) if symbol.is_assigned()]
    return [name for name in all_names(module) if name in assigned]


def bound_in(module):
    """Read from the source, since importing an adapter needs its framework."""
    return [symbol.get_name() for symbol in _symbols(module) if symbol.is_assigned() or symbol.is_imported()]


def _symbols(module):
    source = Path(find_spec(module).origin).read_text(encoding="utf-8")
    return symtable.symtable(source, module, "exec").get_symbols()


def describe(value):
    if not str(getattr(value, "__module__", "")).startswith("infold"):
        return {}
    if inspect.isclass(value):
        return _class(value)
    if inspect.isfunction(value):
        return signature(value)
    return {}


def _class(kind):
    members = {name: describe(getattr(kind, name)) for name in dir(kind) if not name.startswith("_")}
    if dataclasses.is_dataclass(kind):
        members |= {field.name: {} for field in dataclasses.fields(kind) if not field.name.startswith("_")}
    if issubclass(kind, Exception):
        return {"caught as": {base.__name__: {} for base in kind.__mro__[1:-3]}}
    return {"members": members, **signature(kind)}


def signature(function):
    """A new parameter changes "required", or another's position, unless it has a default and comes last."""
    parameters, required = {}, []
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in _VARIADIC:
            parameters[parameter.kind.description] = {}
            continue
        if parameter.name.startswith("_"):
            continue
        how = {"position": position} if parameter.kind in _POSITIONAL else {}
        if parameter.default is parameter.empty:
            required.append(parameter.name)
        elif isinstance(parameter.default, _PLAIN):
            how["default"] = repr(parameter.default)
        parameters[parameter.name] = how
    return {"parameters": parameters, "required": required}


def commands():
    group = typer.main.get_command(cli.build())
    return {"infold": _command(group)} | {name: _command(command) for name, command in group.commands.items()}


def _command(command):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    options = [each for each in command.params if each not in arguments]
    described = {"required": [option.opts[0] for option in options if option.required]}
    for position, argument in enumerate(arguments):
        described[f"argument {position}"] = "many" if argument.nargs == -1 else "one"
        if argument.required:
            described["required"].append(f"argument {position}")
    for option in options:
        described |= dict.fromkeys([*option.opts, *option.secondary_opts], _takes(option))
    return described


def _takes(option):
    if option.is_flag:
        return "no value"
    return "a value, repeatedly" if option.multiple else "a value"


def settings():
    """Each with its default. That of `home` depends on the platform."""
    defaults = Settings(home=None)
    return {field.name: repr(getattr(defaults, field.name)) for field in dataclasses.fields(Settings)}


def shape(value):
    """The fields of a JSON value, with the type of each. A list has the fields of all its entries."""
    if isinstance(value, dict):
        fields = {}
        for name, entry in value.items():
            is_breakdown = name.startswith("by_")  # Its keys are data, such as days.
            fields[name] = shape(list(entry.values())[:1] if is_breakdown else entry)
        return fields
    if isinstance(value, list):
        merged = {}
        for entry in value:
            if isinstance(entry, dict):
                merged |= shape(entry)
        return {"[]": merged}
    if value is None:
        return None
    return {bool: "boolean", str: "string"}.get(type(value), "number")
