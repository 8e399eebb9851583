"""The cases in which infold saves least: nothing to fold, no time to gain, a greedy agent, and only a hook."""

import random
from dataclasses import dataclass, replace
from unittest.mock import patch

from audit import Audit
from bills import share
from contenders import Infold
from pages import table

from infold.engine import Engine
from infold.measure.replay import BOUND_MODEL, scratch
from infold.store import open_store


class _GreedyAgent(Audit):
    """Asks for each result whose view says that it can be unfolded, as soon as it sees that view."""

    def _begin(self, client):
        super()._begin(client)
        self._fetched = set()

    def __call__(self, sent):
        if sent.client is not self._client:
            self._begin(sent.client)
        originals = _results_by_call(sent.script.items)
        self._fetched.update(each.id for each in sent.wanted)
        for call, views in _results_by_call(sent.prompt.request.items).items():
            for original, view in zip(originals.get(call, ()), views, strict=False):
                is_marked = view.text != original.text and "[infold" in view.text and "unfold" in view.text.lower()
                if is_marked and original.id not in self._fetched:
                    self._fetched.add(original.id)
                    sent.wanted.append(original)
        super().__call__(sent)


def _results_by_call(items):
    return {block.call.id: block.results for item in items for block in item.blocks if block.results}


@dataclass(frozen=True)
class _Greedy(Infold):
    label = "greedy"
    witness = _GreedyAgent


class _HookEngine(Engine):
    """Takes each view from the call that the plugin makes. Its pins stand in for the client's transcript."""

    def __init__(self, settings, *others, **more):
        super().__init__(settings, *others, **more)
        apart = replace(settings, home=settings.home / "hook")  # The hook sees no fetches, so it learns from none.
        self._alone = Engine(apart, open_store(apart))
        self.folding.fold = self._fold

    def _fold(self, text, context, *unused, **also_unused):
        return self._alone.fold_result(text, context.call, words=context.request)


@dataclass(frozen=True)
class _ByHook(Infold):
    label = "hook"

    def play(self, conversations, model):
        with patch.object(scratch, "Engine", _HookEngine):
            return super().play(conversations, model)


def _unique_reads(like):
    """A conversation that only reads source files, each once."""
    pick, messages = random.Random(0), [{"role": "user", "content": [{"type": "text", "text": "Read the code."}]}]
    for n in range(20):
        text = "".join(f"def f_{pick.randbytes(4).hex()}(x):\n    return x * {pick.random()}\n" for _ in range(60))
        call = {"type": "tool_use", "id": f"toolu_{n}", "name": "Read", "input": {"file_path": f"m{n}.py"}}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": text}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    return replace(like, system="", tools=[], messages=messages, times=None, usage=[], billing=[])


def worst(options, bench):
    default = Infold("checkpoint")
    short = [replace(each, messages=each.messages[:6], usage=each.usage[:6]) for each in bench.conversations]
    cases = {
        "Nothing to fold: 20 source files, each read once": default.play([_unique_reads(short[0])], BOUND_MODEL),
        "Every conversation ends after three calls": default.play(short, ""),
    }
    for client in bench.clients:
        cases[f"{client} unfolds every marked result, whole"] = bench.sample(_Greedy("checkpoint"), client)
    if "claude-code" in bench.clients:
        cases["claude-code, by `--via hook`"] = bench.sample(_ByHook("append"), "claude-code")
    table("Worst cases", ["Case", "Bill"], [[name, f"{share(scores):.2f}"] for name, scores in cases.items()])
