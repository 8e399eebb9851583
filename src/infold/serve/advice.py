"""Tells a user, once, what the unfold tool would save them."""

from collections.abc import Callable

from infold import tokens
from infold.engine.events import Exchange, Stage
from infold.engine.faults import log
from infold.engine.folding import Folding
from infold.engine.lineage import Slot
from infold.folders.protocol import Allowance, Context

_PATIENCE = 30  # Results to try before saying it without a figure.
_HOW = (
    "To add it to a program of your own, set INFOLD_FULL=true, register `infold mcp` as an MCP server, or list "
    "`infold.unfold_tool()` among your tools. `infold wrap` adds it to the coding agents that it knows. "
    "If your agent already has the tool, it may have started before its MCP server was ready: "
    "`infold doctor` checks the setup. "
    "The tool helps new conversations: what has been sent stays as it is."
)


class UnfoldAdvice:
    stages = ("answered",)

    def __init__(self, folding: Callable[[], Folding]) -> None:
        """`folding` gives that of the engine which is observed, and which is made after its observers."""
        self._folding = folding
        self._left = _PATIENCE

    def observe(self, stage: Stage, exchange: Exchange) -> None:
        plan = exchange.plan
        if self._left <= 0 or not plan or plan.offers_unfold or not plan.decided:
            return
        saving = sum(self._would_save(slot, plan.words) for slot in plan.decided)
        self._left -= len(plan.decided)
        if saving:
            self._left = 0
            share = saving / exchange.tokens_after
            _advise(
                f"With it, the last request would have been about {saving:,} tokens smaller ({share:.0%}), "
                "and so would every later one."
            )
        elif self._left <= 0:
            _advise("It would have saved nothing so far, but lets infold fold large logs, data and old results.")

    def _would_save(self, slot: Slot, words: str) -> int:
        """The further tokens that a view which omits would take off this result."""
        context = Context(slot.result.id, slot.call, words, slot.block.is_error, Allowance())
        folded = self._folding().fold(slot.result.text, context)
        if not folded.omits:
            return 0
        return max(0, slot.tokens - tokens.count(folded.text))


def _advise(worth: str) -> None:
    log.warning("requests offer no unfold tool, so views are lossless. %s %s", worth, _HOW)
