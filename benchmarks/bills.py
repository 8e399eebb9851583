"""The bill of each client in each of infold's modes, beside the peers, as Markdown and two plots."""

import json
import sys
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

from contenders import Infold, Peer, Score
from pages import plot, table

from infold.measure.replay import BOUND_MODEL

MAIN_MODES = {"`checkpoint`": Infold("checkpoint"), "`auto`": Infold("auto")}
MODES = MAIN_MODES | {
    "`checkpoint`, `--context-budget 80000`": Infold("checkpoint", budget=80_000),
    "`checkpoint`, `--keep-warm`": Infold("checkpoint", keep_warm=True),
    "`lossless`": Infold("lossless"),
}
BUDGETS = (40_000, 60_000, 80_000, 120_000)
LOW_THRESHOLD = 40_000
LENGTHS = {"Under 30 calls": range(30), "30 to 99": range(30, 100), "100 or more": range(100, sys.maxsize)}
_COLUMNS = ["Bill", "Worst", "Fetches", "Lost", "Rejected"]


class Bench:
    """Plays each contender once. With a folder for `results`, a run that was cut short goes on where it stopped."""

    def __init__(self, conversations, options):
        self.conversations = conversations
        self._results, self._claude_model = options.results, options.claude_model
        self._every = options.every
        self._played = {}
        self._by_client = defaultdict(list)
        for conversation in sorted(conversations, key=lambda each: each.began):
            self._by_client[conversation.client].append(conversation)
        self.clients = sorted(self._by_client)

    def whole(self, contender, client):
        return self._scores(contender, client, 1)

    def sample(self, contender, client):
        return self._scores(contender, client, self._every)

    def _scores(self, contender, client, every):
        model = self._claude_model if client == "claude-code" else ""
        name = "-".join([client, model, f"every{every}", contender.label])
        file = self._results and self._results / f"{name}.json"
        if file and file.exists():
            return [Score(**each) for each in json.loads(file.read_text(encoding="utf-8"))]
        if name not in self._played:
            print(f"Playing {name}", file=sys.stderr, flush=True)
            self._played[name] = contender.play(self._by_client[client][::every], model)
        if file:
            self._results.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps([asdict(each) for each in self._played[name]]), encoding="utf-8")
        return self._played[name]


def add_options(parser):
    parser.add_argument("--every", type=int, default=1, help="play all but the main modes on every Nth conversation")
    parser.add_argument("--claude-model", default=BOUND_MODEL, help="for Claude Code; '' keeps the recorded ones")
    parser.add_argument("--results", type=Path, help="keeps scores, and reuses them: empty it after any change")


def share(scores):
    return sum(each.cost for each in scores) / sum(each.direct for each in scores)


def _figures(scores):
    calls = sum(each.calls for each in scores)
    return [
        f"**{share(scores):.2f}**",
        f"{max(share([each]) for each in scores):.2f}",
        f"{sum(each.fetches for each in scores) / calls:.1%}",
        str(sum(each.lost for each in scores)),
        f"{sum(each.rejected for each in scores):,}",
    ]


def _compare(title, contenders, clients, scores_of):
    played = {(name, client): scores_of(each, client) for name, each in contenders.items() for client in clients}
    for client in clients:
        scores = played[next(iter(contenders)), client]
        size = f"{len(scores)} conversations, {sum(each.calls for each in scores):,} calls"
        rows = [[name, *_figures(played[name, client])] for name in contenders]
        table(f"{title}: {client}, {size}", ["", *_COLUMNS], rows)
        for name in contenders:
            reasons = sorted({reason for each in played[name, client] for reason in each.reasons})
            if reasons:
                print(f"\n{name} is rejected because: {'; '.join(reasons)}.")


def bill(options, bench):
    _compare("The bill", MAIN_MODES, bench.clients, bench.whole)


def length(options, bench):
    rows = []
    for client in bench.clients:
        for name, mode in MAIN_MODES.items():
            scores = bench.whole(mode, client)
            bands = [[each for each in scores if each.calls in band] for band in LENGTHS.values()]
            rows.append([client, name, *(f"{share(band):.2f} ({len(band)})" if band else "" for band in bands)])
    table("The bill by length", ["Client", "Mode", *LENGTHS], rows)

    def draw(axes, client):
        for (name, mode), marker in zip(MAIN_MODES.items(), "ox", strict=True):
            scores = bench.whole(mode, client)
            calls, shares = [each.calls for each in scores], [share([each]) for each in scores]
            axes.scatter(calls, shares, s=22, marker=marker, label=name.strip("`"))
        axes.set_xscale("log")
        axes.set_xticks([10, 30, 100, 300], ["10", "30", "100", "300"])
        axes.minorticks_off()
        axes.set_xlabel("Calls in the conversation")

    _plot_bills(options, "length", bench.clients, draw)


def peers(options, bench):
    contenders = {f"infold {name}": mode for name, mode in MODES.items()}
    if options.cliff:
        low = ("--threshold", str(LOW_THRESHOLD))
        contenders["CliffCompaction"] = Peer("cliff", options.cliff)
        contenders[f"CliffCompaction, `{' '.join(low)}`"] = Peer("cliff", options.cliff, low)
    if options.headroom:
        contenders["Headroom"] = Peer("headroom", options.headroom)
    _compare("Beside the peers", contenders, bench.clients, bench.sample)


def budget(options, bench):
    def scores(client, tokens):
        return bench.sample(Infold("checkpoint", budget=tokens), client)

    rows = [
        [client, f"{tokens:,}" if tokens else "Default", *_figures(scores(client, tokens))]
        for client in bench.clients
        for tokens in (*BUDGETS, None)
    ]
    table("The bill by context budget", ["Client", "Budget", *_COLUMNS], rows)

    def draw(axes, client):
        thousands = [tokens // 1000 for tokens in BUDGETS]
        axes.plot(thousands, [share(scores(client, tokens)) for tokens in BUDGETS], "o-", label="with that budget")
        axes.axhline(share(scores(client, None)), color="tab:orange", linestyle="--", label="by default")
        axes.set(xticks=thousands, xlabel="--context-budget, thousands of tokens")

    _plot_bills(options, "budget", bench.clients, draw)


def _plot_bills(options, name, clients, draw):
    def draw_all(figure):
        panels = figure.subplots(1, len(clients), sharey=True, squeeze=False)[0]
        for axes, client in zip(panels, clients, strict=True):
            draw(axes, client)
            axes.axhline(1, color="grey", linewidth=0.8)
            axes.set_title(client, fontsize="medium")
        panels[0].set_ylim(bottom=0)
        panels[0].set_ylabel("Share of the bill without infold")
        panels[0].legend(frameon=False, fontsize="small", loc="lower left")

    plot(options, name, draw_all)
