"""The conversation that is compacted: a seeded coding session, and the planting of canaries in it or in any other."""

import json
import random
from collections.abc import Sequence
from typing import Literal

from infold.compaction import conversation
from infold.compaction.conversation import Message
from infold.errors import InfoldError
from infold.measure.conformance.canaries import TYPES, Canary
from infold.wire import chatform

Form = Literal["anthropic", "openai"]
PLACES = ("early", "midway", "late")

_PARTS = ("billing", "search", "invoice", "session", "export", "catalog", "routing", "ledger", "profile", "mailer")
_THINGS = ("parser", "cache", "client", "handler", "queue", "schema", "loader", "index")
_REQUESTS = (
    "Can you look at why the {part} {thing} is so slow?",
    "The {part} tests went red again, have a look.",
    "What does {path} actually do?",
    "ok, now tidy up the {thing} in {path}",
    "Hmm, that's not quite it. Try the {part} side.",
    "Add a test for the empty {thing} case in {part}.",
    "I don't follow, why does the {thing} need {n} passes?",
    "Looks good. Same again for {part}, please.",
)
_REMARKS = ("Let me look.", "I'll check the {thing} first.", "Now the {part} side.", "That narrows it down.")


def form_of(messages: Sequence[Message]) -> Form:
    marks = (m["role"] in ("tool", "function") or m.get("tool_calls") for m in messages)
    return "openai" if any(marks) or (messages and messages[0]["role"] in chatform.INSTRUCTING) else "anthropic"


def session(seed: int | str, tokens: int, form: Form = "anthropic") -> list[Message]:
    """At least `tokens` of a coding session: requests, tool calls with bulky results, and replies."""
    rng = random.Random(f"session {seed}")
    messages: list[Message] = []
    total = 0
    while total < tokens:
        part, thing = rng.choice(_PARTS), rng.choice(_THINGS)
        names = {"part": part, "thing": thing, "path": f"src/{part}/{thing}.py", "n": str(rng.randint(2, 9))}
        turn: list[Message] = [{"role": "user", "content": rng.choice(_REQUESTS).format(**names)}]
        for _ in range(rng.randint(2, 5)):
            remark, id = rng.choice(_REMARKS).format(**names), f"call_{rng.getrandbits(48):012x}"
            turn += exchange(form, remark, id, *_work(rng, **names))
        turn.append({"role": "assistant", "content": f"I went through the {part} {thing}. It is in order now."})
        messages += turn
        total += conversation.size(turn)
    return messages


def plant(messages: Sequence[Message], canaries: Sequence[Canary], seed: int) -> tuple[list[Message], list[str]]:
    """The conversation with each canary said by the user, and where each went. Nothing marks those turns."""
    rng = random.Random(f"plant {seed}")
    slots = [
        at
        for at in range(1, len(messages))
        if messages[at]["role"] == "assistant" and messages[at - 1]["role"] in ("user", "tool", "function")
    ]
    if len(slots) < len(PLACES):
        raise InfoldError(f"the conversation is too short to plant canaries in: it needs {len(PLACES)} replies")
    thirds = [slots[len(slots) * third // 3 : len(slots) * (third + 1) // 3] for third in range(3)]
    next_third = {type: rng.randrange(3) for type in TYPES}
    said: dict[int, list[str]] = {}
    places = []
    for canary in canaries:
        if canary.later:  # It is revised later, so it cannot go in the last third.
            third = rng.randrange(2)
        else:  # The canaries of a type take the thirds in turn, so that they cover all three.
            third = next_third[canary.type]
            next_third[canary.type] = (third + 1) % 3
        said.setdefault(rng.choice(thirds[third]), []).append(canary.say)
        places.append(PLACES[third])
        if canary.later:
            said.setdefault(rng.choice(thirds[third + 1]), []).append(canary.later)
    planted: list[Message] = []
    form = form_of(messages)
    for at, message in enumerate(messages):
        for text in said.get(at, ()):
            planted[-1:] = _followed(planted[-1], text, form)
        planted.append(message)
    return planted, places


def continued(messages: Sequence[Message], more: Sequence[Message]) -> list[Message]:
    """The conversation goes on. Calls that it ended on are answered first."""
    last = conversation.groups(messages)[-1] if messages else []
    form = form_of([*messages, *more])
    return [*messages, *(_result(form, id, "Interrupted.") for id in sorted(conversation.unanswered(last))), *more]


def _followed(message: Message, text: str, form: Form) -> list[Message]:
    """A user's aside, where a client would put one that is typed while the agent works."""
    if form == "openai":
        return [message, {"role": "user", "content": text}]
    return [{**message, "content": [*chatform.blocks(message), {"type": "text", "text": text}]}]


def exchange(form: Form, remark: str, id: str, name: str, arguments: dict[str, str], output: str) -> list[Message]:
    if form == "openai":
        call = {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        return [{"role": "assistant", "content": remark, "tool_calls": [call]}, _result(form, id, output)]
    content = [{"type": "text", "text": remark}, {"type": "tool_use", "id": id, "name": name, "input": arguments}]
    return [{"role": "assistant", "content": content}, _result(form, id, output)]


def _result(form: Form, id: str, output: str) -> Message:
    if form == "openai":
        return {"role": "tool", "tool_call_id": id, "content": output}
    return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": output}]}


def _work(rng: random.Random, part: str, thing: str, path: str, n: str) -> tuple[str, dict[str, str], str]:
    names = [f"{rng.choice(_PARTS)}_{rng.choice(_THINGS)}" for _ in range(rng.randint(12, 30))]
    match rng.randrange(4):
        case 0:
            body = (
                f"def {name}(rows):\n    # Never call this with more than {n} open files.\n    return rows"
                for name in names
            )
            return "read_file", {"path": path}, "\n\n".join(body)
        case 1:
            lines = [f"tests/test_{part}.py::test_{name} PASSED" for name in names]
            end = rng.choice([f"{len(names)} passed", f"FAILED tests/test_{part}.py::test_{thing}\n1 failed"])
            return "bash", {"command": f"pytest tests/test_{part}.py"}, "\n".join([*lines, end])
        case 2:
            hits = (f"src/{part}/{name}.py:{rng.randint(1, 400)}:    {thing} = {name}(rows)" for name in names)
            return "bash", {"command": f"grep -rn {thing} src/{part}"}, "\n".join(hits)
        case _:
            return "edit_file", {"path": path, "old": f"passes = {n}", "new": "passes = 1"}, f"Edited {path}."
