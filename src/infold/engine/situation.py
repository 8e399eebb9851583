"""What the gate knows when it weighs an edit to sent history: sizes, prices and the state of the cache."""

from array import array
from dataclasses import dataclass, replace
from itertools import accumulate

from infold.engine.beginning import media_tokens
from infold.engine.snapshot import Snapshot
from infold.engine.views import Setting, Settled
from infold.memo import lazy
from infold.policy import cache, ledger, models
from infold.policy.cache import LONG, Cache, Rule, Turn
from infold.policy.gate import Terms
from infold.policy.models import Model
from infold.settings import Settings

_LEAST_SCALE = 0.7  # Usage that is smaller than this share of our own count is not believed.


@dataclass(frozen=True)
class Situation:
    settings: Settings
    setting: Setting
    settled: Settled  # What would go out with no further edit.
    turn: Turn  # Its `sent` is the size of that.
    rule: Rule  # With the cache settings that are really sent.

    @property
    def snapshot(self) -> Snapshot:
        return self.setting.snapshot

    @property
    def model(self) -> Model:
        return models.of(self.snapshot.request.model, self.snapshot.request.wire.provider)

    @property
    def scale(self) -> float:
        return ledger.scale(self.turn)

    @lazy
    def cache(self) -> Cache:
        state = cache.state(self.snapshot.request, self.rule, self.turn, self.snapshot.previous)
        idle = self.snapshot.options.idle
        if idle is None:
            return state
        return replace(state, idle=idle, alive=cache.chance_alive(self.rule, self.rule.lifetime, idle))

    @lazy
    def terms(self) -> Terms:
        prices = self.model.weights
        write = prices.write_long if self.rule.lifetime >= LONG else prices.write
        read = prices.read + cache.miss_rate(self.turn) * (write - prices.read)
        if not self.rule.caches and not self.cache.alive:
            write = read = prices.input
        alive = self.cache.alive if self.settings.cache_alive is None else self.settings.cache_alive
        return Terms(write, read, prices.output, remaining_calls(self.settings, self.snapshot, self.turn), alive)

    @lazy
    def context(self) -> int:
        """The provider's count of this request, from what it reported for the previous one."""
        previous, counted = self.snapshot.previous, self.scale * self.turn.sent
        if previous is None or previous.usage is None:
            return round(counted + self.turn.unseen_head + sum(self.thinking))
        new_thinking = sum(self.thinking[previous.items :])
        reported = previous.usage.prompt + self.scale * (self.turn.sent - previous.sent) + new_thinking
        return round(max(reported, _LEAST_SCALE * self.turn.sent))

    @lazy
    def thinking(self) -> list[int]:
        """For each item, the provider's tokens of hidden thinking that it is sent with."""
        history, checkpoint = self.snapshot.history, self.settled.form.checkpoint
        by_reply = dict(zip(history.replies, array("H", self.turn.thoughts), strict=False))
        sent_from = checkpoint.thinking_from if checkpoint else 0
        sizes = [0] * len(history.items)
        for thought in history.thoughts:
            if thought.index >= sent_from:
                sizes[thought.index] = by_reply.get(thought.reply_start, 0)
        return sizes

    @lazy
    def tokens_before(self) -> list[int]:
        """For each index, our count of the items before it, as they go out and without hidden thinking."""
        request, form = self.snapshot.request, self.settled.form
        sizes = [item.tokens + (media_tokens(request, item.media) if item.media else 0) for item in request.items]
        for slot in self.settled.slots:
            sizes[slot.index] -= slot.pin.before - slot.pin.after
        if form.checkpoint:
            sizes[: form.cut] = [form.checkpoint.after, *[0] * (form.cut - 1)]
        return [0, *accumulate(sizes)]


def remaining_calls(settings: Settings, snapshot: Snapshot, turn: Turn) -> float:
    return settings.remaining_calls or snapshot.lengths.remaining(turn.calls)
