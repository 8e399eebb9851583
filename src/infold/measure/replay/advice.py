"""A replay's result in plain words: what each agent cost, what to run, and what that would have saved."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from infold.measure.money import Amount, percent, spelled
from infold.measure.replay.report import already_folded_note, bill_of, by_client, cache_notes, total, unpriced_note
from infold.measure.replay.run import Run
from infold.measure.replay.scenarios import Outcome, Scenario
from infold.measure.tables import CLIENT_NAMES, show_bill
from infold.phrasing import counted, plain

_WORTH_NAMING = 0.01  # Of the bill.
_MOST_OPTIONS = 2
_BUDGET = 80_000  # Tokens. Below this the model fetches much more, for little further gain.
_SOONER = f"--context-budget {_BUDGET}"

# What `infold wrap` does by default, and that with each option.
SCENARIOS = {
    "usual": Scenario("checkpoint"),
    "--keep-warm": Scenario("checkpoint", keep_warm=True),
    "--manage-cache": Scenario("checkpoint", manage_cache=True),
    _SOONER: Scenario("checkpoint", context_budget=_BUDGET),
}
_OPTIONS = {
    "--keep-warm": "It pays to keep the cache alive through pauses, and needs an API key.",
    "--manage-cache": "It asks Claude to cache each request, and for an hour where that pays.",
    _SOONER: "It makes checkpoints sooner, so the model has to unfold more.",
}


def show(run: Run, console: Console) -> None:
    """`run` is that of `SCENARIOS`."""
    clients = by_client(run.of("usual"))
    dearest_first = sorted(clients, key=lambda client: -_weighted_cost(clients[client]))
    for client in dearest_first:
        _say(console, [*_about(run, client), *_options(run, client), ""])
    caveat = "Costs are at API prices. Savings are estimates, net of infold's own costs."
    _say(console, [caveat, *cache_notes(run.of("usual")), *unpriced_note(run.of("usual"))])
    for client in dearest_first:
        show_bill(console, bill_of(clients[client]), f"{_name(client)}: where the bill goes")
    closing = ["", "`infold replay --table` compares every mode and option."]
    if any(not _lists_tools(outcomes) for client, outcomes in clients.items() if client in CLIENT_NAMES):
        closing.append(
            "Transcripts leave out most tools and instructions. After a wrapped run, `infold stats` lists them."
        )
    _say(console, closing)


def _about(run: Run, client: str) -> list[str]:
    outcomes = by_client(run.of("usual"))[client]
    direct = total(each.direct for each in outcomes)
    cost = total(each.cost for each in outcomes)
    conversations = counted(len(outcomes), "conversation")
    calls = counted(sum(each.calls for each in outcomes), "call")
    share = _share(direct - cost, direct)
    if share > 0:
        verdict = f"saved {spelled(direct - cost)}, or {percent(share)}"
    else:
        verdict = f"saved nothing, and cost {spelled(cost - direct)} more"
    lines = [
        f"{_name(client)}: {conversations} with {calls} cost {spelled(direct)}.",
        f"  `{_command(client)}` would have {verdict}.",
    ]
    lines += [f"  {note}" for note in already_folded_note(run, outcomes)]
    checkpoints = sum(each.checkpoints for each in outcomes)
    if checkpoints:
        made = counted(checkpoints, "checkpoint")
        lines.append(f"  That includes {made}. Each puts a record in place of old history, and drops its thinking.")
    else:
        lines.append("  No checkpoint would have been made. They save most, but only in long conversations.")
    return lines


def _command(client: str) -> str:
    if client == "claude-code":
        return "infold wrap claude"
    if client in CLIENT_NAMES:
        return f"infold wrap {client}"
    return "infold proxy --mode checkpoint"


def _options(run: Run, client: str) -> list[str]:
    usual = by_client(run.of("usual"))[client]
    direct, cost = total(each.direct for each in usual), total(each.cost for each in usual)
    gains = {flag: cost - total(each.cost for each in by_client(run.of(flag))[client]) for flag in _OPTIONS}
    shares = {flag: _share(gain, direct) for flag, gain in gains.items()}
    best = sorted(shares, key=lambda flag: -shares[flag])[:_MOST_OPTIONS]
    lines: list[str] = []
    for flag in best:
        if shares[flag] >= _WORTH_NAMING:
            opening = "Or with" if lines else "With"  # Each was replayed alone, and their gains do not add up.
            gain = f"{spelled(gains[flag])}, or {percent(shares[flag])}"
            lines.append(f"  {opening} `{flag}`, a further {gain}. {_OPTIONS[flag]}")
    return lines or [f"  No option would have saved a further {_WORTH_NAMING:.0%}."]


def _share(amount: Amount, whole: Amount) -> float:
    if whole.dollars:
        return (amount.dollars or 0) / whole.dollars
    return (amount.weighted or 0) / whole.weighted if whole.weighted else 0


def _weighted_cost(outcomes: Sequence[Outcome]) -> float:
    return sum(each.direct.weighted or 0 for each in outcomes)


def _lists_tools(outcomes: Sequence[Outcome]) -> bool:
    return any(piece.startswith("tool:") for each in outcomes for _, piece in each.bill.pieces)


def _name(client: str) -> str:
    return CLIENT_NAMES.get(client, f"Other agents ({client})")


def _say(console: Console, lines: Sequence[str]) -> None:
    console.print(Text("\n".join(map(plain, lines))))
