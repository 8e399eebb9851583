"""Loops in which every call succeeds, but fetches what the agent had already or could have had at once."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from infold import markers
from infold.folders.lines.starts import common_start
from infold.learn import signature
from infold.learn.finding import MOSTLY, SEVERAL, Finding, Reach, Rule
from infold.learn.quoting import code
from infold.learn.steps import Step

_COMPARED = 20  # Earlier calls of a run that each one is compared with.
_ACKNOWLEDGEMENT = 20  # Characters. A tool that answers "ok" was called for its effect.
_NEARLY_ALL = 0.8


@dataclass(frozen=True, slots=True)
class _Answer:
    step: Step
    lines: set[str]

    @property
    def size(self) -> int:
        return sum(map(len, self.lines))

    @property
    def first_line(self) -> int:
        return max(self.step.window.start, 1) if self.step.window else 1

    def shared_with(self, other: "_Answer") -> int:
        """Characters in common: whole lines, or the start of a text that was cut in mid-line."""
        whole = sum(map(len, self.lines & other.lines))
        if len(other.lines) > 2:
            return whole
        return max(whole, len(common_start([self.step.body, other.step.body])))

    def extends(self, other: "_Answer") -> bool:
        """Asking again for more repeats all of a shorter answer, however much it adds."""
        if not other.size or self.first_line != other.first_line:
            return False
        return self.shared_with(other) >= _NEARLY_ALL * other.size


def refetch_loop(run: list[Step]) -> Finding | None:
    answers = [_Answer(step, {line.strip() for line in step.body.split("\n")}) for step in run if _fetches(step)]
    members: set[Step] = set()
    wasted: dict[Step, float] = {}
    for at, answer in enumerate(answers):
        recent = answers[max(0, at - _COMPARED) : at]
        earlier = [other for other in recent if not signature.apart(answer.step.window, other.step.window)]
        if not earlier or not answer.size:
            continue
        closest = max(earlier, key=answer.shared_with)
        known = {line for other in earlier for line in other.lines & answer.lines}
        had = max(sum(map(len, known)), answer.shared_with(closest))
        if had >= MOSTLY * answer.size or any(map(answer.extends, earlier)):
            members |= {closest.step, answer.step}
            wasted[answer.step] = min(had / answer.size, 1.0)
    if len(wasted) < SEVERAL - 1:
        return None
    steps = [step for step in run if step in members]
    return Finding(_refetch_rule(steps), steps, wasted, "refetch", steps[0].signature.text)


def _fetches(step: Step) -> bool:
    if not step.worked:
        return False
    if step.command:
        return True
    return not step.changed and (bool(step.read) or len(step.body) >= _ACKNOWLEDGEMENT)


def _refetch_rule(steps: list[Step]) -> Rule:
    first = steps[0]
    call = first.signature.text
    wants_more = first.cut or len({step.as_sent for step in steps}) > 1
    if len(first.read) == 1 and (not first.command or first.name in signature.PRINTERS):
        text = (
            f"Do not read {code(first.read[0])} again with {code(first.name)} while it is unchanged: "
            "read all that you need of it once, then refer back to that."
        )
    elif wants_more and first.command:
        text = (
            f"Do not run {code(call)} again with a larger limit: run it once, with the full output saved to a file, "
            "then search that file or read only its next lines."
        )
    elif wants_more:
        text = f"Do not repeat {code(call)} with a larger limit: ask once for all you need, or only for the next page."
    else:
        text = f"Do not repeat {code(call)} when nothing has changed: run it once and use the output you have."
    # Output that keeps outgrowing its limit will do so again. Any other repeat belongs to the work of the moment.
    is_too_long = wants_more and not first.read
    return Rule("refetch", call, text, reach=Reach.PROJECT if is_too_long else Reach.TASK)


def unfold_loops(steps: list[Step]) -> Iterator[Finding]:
    sources: dict[str, Step] = {}
    unfolds: dict[str, list[Step]] = defaultdict(list)
    for step in steps:
        if id := _unfolded_id(step):
            unfolds[id].append(step)
        else:
            sources |= dict.fromkeys(markers.ids_in(step.result), step)
    for id, calls in unfolds.items():
        if len(calls) < SEVERAL:
            continue
        name = sources[id].name if id in sources else ""
        what = f"a result of {code(name)}" if name else "a result"
        text = f"Do not `unfold` {what} bit by bit: ask once, for the whole of it or for all the lines you need."
        yield Finding(Rule("unfold", name, text), calls, _spare_unfolds(calls), "unfold", f"unfold {id}")


def _unfolded_id(step: Step) -> str:
    if step.call.name.lower().endswith("unfold") and "id" in step.call.arguments:
        return str(step.call.arguments["id"])
    if step.read:
        return ""
    return next(iter(markers.unfolded_ids(step.result[:500])), "")


def _spare_unfolds(calls: list[Step]) -> dict[Step, float]:
    """Every call after the first is spare. Its result was needed, unless the agent had that part already."""
    seen = {calls[0].body}
    spare = {}
    for step in calls[1:]:
        spare[step] = 1.0 if step.body in seen else 0.0
        seen.add(step.body)
    return spare
