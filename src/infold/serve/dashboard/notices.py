"""What a user has to know about a conversation, in plain words, and what they can do about it."""

from dataclasses import dataclass

from infold.engine import seals, way_back
from infold.policy import ledger, models
from infold.policy.ledger import Row


@dataclass(frozen=True, slots=True)
class Notice:
    label: str  # A few words, for a list.
    says: str
    advice: str = ""


_LEAVING = (
    "Resume it through infold, for example with `infold wrap`. "
    "To leave infold, first compact it in the client (/compact), or start a new conversation."
)
_GOING_ON = "To go on, compact it in the client (/compact), or start a new conversation."

_SIGNED_OVER = Notice(
    "needs infold",
    "This conversation can no longer be resumed without infold. The model's thinking since the checkpoint is valid "
    "only after that checkpoint, so the provider would refuse it after the client's own history.",
    _LEAVING,
)
_OUTGROWN = Notice(
    "needs infold",
    "This conversation can no longer be resumed without infold. "
    "The client's own history has outgrown the model's window.",
    _LEAVING,
)
_NEARLY_OUTGROWN = Notice(
    "compact soon",
    "The client's own history nears the model's window. The client is told only the folded size, so it may compact "
    "late, and may then be unable to go on without infold.",
    "Compact it in the client (/compact).",
)
_WARNINGS = {
    way_back.DENIED: Notice(
        "unfold was denied",
        "The client did not let the model call the unfold tool, so infold has stopped leaving text out here.",
        "Allow the tool in the client's permissions, as `infold wrap` does.",
    ),
    way_back.UNKNOWN_ID: Notice(
        "unfold found nothing",
        "The unfold tool did not know an id from this conversation, so infold has stopped leaving text out here. "
        "The tool probably reads another store than the proxy.",
        "Start `infold mcp` with the same INFOLD_HOME or INFOLD_STORE as the proxy.",
    ),
    way_back.GONE: Notice(
        "unfold is gone",
        "The model no longer has the unfold tool, and text that was left out earlier cannot be sent again. "
        "It can only run those calls again.",
        "Give the client the tool back, or start a new conversation.",
    ),
    seals.LOST: Notice(
        "views were lost",
        "The views that the model's thinking was signed over are no longer in the store, "
        "so the provider may refuse this conversation.",
        _GOING_ON,
    ),
    seals.REFUSED: Notice(
        "thinking was refused",
        "The provider refused the model's earlier thinking, because what came before it has changed. Either the client "
        "changed its history, tools or system prompt, or the conversation's views are in another store or were purged.",
        _GOING_ON,
    ),
}


def of_warning(warning: str) -> Notice:
    """A warning that a later release wrote is shown in its own words."""
    return _WARNINGS.get(warning) or Notice("warning", warning)


def of_resuming(row: Row) -> Notice | None:
    """Whether the conversation, as of this request, depends on infold."""
    if row.usage is None or row.baseline is None:
        return None
    if row.checkpoint and row.checkpoint.is_signed_over:
        return _SIGNED_OVER
    if row.usage.prompt < models.of(row.model).window <= row.baseline.prompt:
        return _OUTGROWN
    return _NEARLY_OUTGROWN if ledger.overfull(row) else None


def of_request(row: Row) -> list[Notice]:
    return listed(row.warning, of_resuming(row))


def listed(warning: str, resuming: Notice | None) -> list[Notice]:
    found = [of_warning(warning)] if warning else []
    if resuming:
        found.append(resuming)
    return found
