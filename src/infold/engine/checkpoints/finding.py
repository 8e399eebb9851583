"""Finds the checkpoint in force for a request.

A checkpoint is stored under the story of the request that made it. So it reaches exactly the requests that continue
that one: its retries and forks, but not a rewind to an earlier point, and not a conversation with other words in it.
"""

from bisect import bisect_left

from infold.engine.decisions import Lookup
from infold.engine.lineage import History
from infold.engine.snapshot import Seals
from infold.policy.cache import Turn
from infold.store.records import Checkpoint, Withdrawal, withdrawal_key
from infold.wire.model import digest


def key_at(history: History, items: int) -> str:
    return digest("checkpoint", history.stories[items])


def likely_keys(history: History) -> list[str]:
    """Those that `in_force` will ask for if the previous request is known."""
    return [key_at(history, end) for end in (*history.replies[-1:], len(history.items))]


def in_force(history: History, previous: Turn | None, seals: Seals, lookup: Lookup) -> tuple[Checkpoint | None, bool]:
    """Also says whether the provider has refused one in this conversation."""
    keys = _candidates(history, previous)
    lookup.fetch(keys)
    made = [checkpoint for key in keys if (checkpoint := _fitting(history, key, lookup))]
    lookup.fetch(withdrawal_key(checkpoint.key) for checkpoint in made)
    standing = [checkpoint for checkpoint in made if not lookup.get(withdrawal_key(checkpoint.key), Withdrawal)]
    has_withdrawal = len(standing) < len(made) or bool(previous and previous.has_withdrawal)

    valid = [checkpoint for checkpoint in standing if _is_valid_now(history, checkpoint)]
    latest = max(valid, key=lambda checkpoint: checkpoint.end, default=None)
    if seals.own:
        latest = _fitting(history, seals.own.checkpoint, lookup)
    # Only a later checkpoint outranks signed thinking, since it drops that thinking.
    if seals.signed and (latest is None or latest.thinking_from <= seals.signed_items):
        latest = _fitting(history, seals.signed.checkpoint, lookup)
    return latest, has_withdrawal


def _candidates(history: History, previous: Turn | None) -> list[str]:
    """The previous request knew of every checkpoint that was made before it."""
    ends = [*history.replies, len(history.items)]
    if previous is None or previous.items >= len(history.keys) or history.keys[previous.items] != previous.key:
        return [key_at(history, end) for end in ends]
    later_ends = ends[bisect_left(ends, previous.items) :]
    return [previous.checkpoint, *(key_at(history, end) for end in later_ends)]


def _fitting(history: History, key: str, lookup: Lookup) -> Checkpoint | None:
    checkpoint = lookup.get(key, Checkpoint)
    if checkpoint is None or checkpoint.end > len(history.items):
        return None
    return checkpoint if key == key_at(history, checkpoint.end) else None


def _is_valid_now(history: History, checkpoint: Checkpoint) -> bool:
    """A reply whose call awaits its result must keep its thinking, which an earlier try may not have had."""
    if not checkpoint.cut < checkpoint.end == len(history.items):
        return True
    return not (checkpoint.drops_thinking and history.is_mid_round and history.last_thinking >= history.replies[-1])
