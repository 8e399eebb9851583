"""Help and usage errors, in the user's words rather than Python's."""

from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _reword(self.get_params(ctx))
        super().format_help(ctx, formatter)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.strip("{}") for piece in super().collect_usage_pieces(ctx)]


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _reword(self.get_params(ctx))
        super().format_help(ctx, formatter)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in self.commands:
            from infold.agents.catalogue import AGENTS

            if args[0] in AGENTS:
                ctx.fail(f"No such command {args[0]!r}. Did you mean `infold wrap {args[0]}`?")
        return super().resolve_command(ctx, args)


def _reword(params: list[Any]) -> None:
    for param in params:
        if param.param_type_name == "argument" or param.is_flag:
            param.display_type_rich = lambda ctx: None  # typer has no setting that hides `<bool>` and `<list[Path]>`.
        elif param.show_default and param.default:
            param.help += f" Default: {param.default}."
        param.show_default = False


def one_line(error: typer.TyperException) -> str:
    """In the form of infold's own errors."""
    if type(error) is typer.BadParameter and error.param:
        return f"{error.param.opts[0]}: {error.message}"
    said = error.format_message()
    context = getattr(error, "ctx", None)
    if context:
        stop = "" if said.endswith((".", "?")) else "."
        said += f"{stop} See `{context.command_path} --help`"
    return said[:1].lower() + said[1:]
