"""Reproduces every figure in the docs, as Markdown on standard output.

    pip install -e '.[bench]'
    python benchmarks/run.py CONVERSATIONS [--outputs FOLDER] [--headroom PROGRAM] [--only PART,...] [--plots FOLDER]
        [--kit PROGRAM] [--model-url URL] [--model NAME]

CONVERSATIONS is a folder of anything that `infold replay` reads. --outputs is a folder of tool outputs, one subfolder
for each kind. Headroom is measured too if it is on PATH or named, and so is `compaction-kit`, whose Python must be able
to import infold. Nothing leaves this machine but what is sent to --model-url, an OpenAI-compatible server.
"""

import argparse
import asyncio
import json
import platform
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import mean

import psutil
import sides
import speed
from proxies import started

from infold import tokens, transcripts
from infold.engine import Engine
from infold.measure import conformance, replay
from infold.measure.conformance.canaries import built_in
from infold.measure.conformance.script import session
from infold.settings import Settings
from infold.store import open_store
from infold.wire.model import Call

OPEN = "claude-sonnet-4-5"


def table(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def plot(options, name, draw):
    if options.plots:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(7, 3.2), layout="constrained")
        axes = figure.subplots()
        axes.spines[["top", "right"]].set_visible(False)
        draw(axes)
        axes.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
        figure.savefig(options.plots / f"{name}.png", dpi=110, metadata={"Software": None})


def share(outcomes):
    return sum(each.cost.weighted for each in outcomes) / sum(each.direct.weighted for each in outcomes)


def source_of(outcome, clients):
    client = clients[outcome.path]
    return re.sub(r"[-_\d]+$", "", Path(outcome.path).stem) if client in ("json", "conversation") else client


async def bill(options, conversations):
    by_scenario, clients = defaultdict(list), {str(each.path): each.client for each in conversations}
    for outcome in replay.replay(sorted(conversations, key=lambda each: each.began), replay.SCENARIOS):
        by_scenario[outcome.scenario].append(outcome)
    sources = sorted({source_of(each, clients) for each in by_scenario["auto"]})
    shares = {
        name: [share([each for each in outcomes if source_of(each, clients) == source]) for source in sources]
        for name, outcomes in by_scenario.items()
    }
    rows = [
        [
            name,
            f"**{share(outcomes):.3f}**",
            f"{max(share([each]) for each in outcomes):.2f}",
            f"{sum(each.fetches for each in outcomes) / sum(each.calls for each in outcomes):.1%}",
            *(f"{each:.2f}" for each in shares[name]),
        ]
        for name, outcomes in by_scenario.items()
    ]
    table("Bill by mode and source", ["Scenario", "Bill", "Worst", "Fetches", *sources], rows)

    def draw(axes):
        names = ("lossless", "append", "auto", "bound-keep-warm")
        for at, name in enumerate(names):
            axes.bar([n + (at - 1.5) / 5 for n in range(len(sources))], shares[name], 0.2, label=name)
        axes.axhline(1, color="grey", linewidth=0.8)
        axes.set_xticks(range(len(sources)), sources, rotation=20, fontsize="small")
        axes.set_ylabel("Share of the bill without infold")

    plot(options, "bill", draw)


async def peer(options, conversations):
    direct = await sides.play(sides.Direct(), conversations, OPEN)
    tools = {"infold": sides.in_process()}
    tools |= {"Headroom": started("headroom", options.headroom)} if options.headroom else {}
    scores, bands = {"No tool": direct}, {}
    for name, starting in tools.items():
        async with starting as tool:
            scores[name], bands[name] = await sides.compare(tool, conversations, OPEN, name == "infold")
    rows = [
        [name, f"{s['bill'] / direct['bill']:.3f}", f"{s['fetches'] / s['calls']:.1%}", str(s["pause"]), str(s["edit"])]
        for name, s in scores.items()
    ]
    table("Cache misses by cause", ["Tool", "Bill", "Fetches", "Misses after a pause", "Misses by its own edit"], rows)
    found = {
        (name, band): sum(map(Counter, counts.values()), Counter())
        for name, by_band in bands.items()
        for band, counts in by_band.items()
    }
    states = ("retained", "recoverable", "lost")
    rows = [[*key, f"{n.total():,}", *(f"{n[s] / n.total():.1%}" for s in states)] for key, n in found.items() if n]
    table("Retention against compression", ["Tool", "Request's size after", "Targets", *map(str.title, states)], rows)


def unique_reads(like):
    """A conversation that only reads source files, each once."""
    pick, messages = random.Random(0), [{"role": "user", "content": [{"type": "text", "text": "Read the code."}]}]
    for n in range(20):
        text = "".join(f"def f_{pick.randbytes(4).hex()}(x):\n    return x * {pick.random()}\n" for _ in range(60))
        call = {"type": "tool_use", "id": f"toolu_{n}", "name": "Read", "input": {"file_path": f"m{n}.py"}}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": text}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    return replace(like, system="", tools=[], messages=messages, times=None, usage=[])


async def worst(options, conversations):
    short = [replace(each, messages=each.messages[:6], usage=each.usage[:6]) for each in conversations]
    cases = {
        "Nothing to fold: 20 source files, each read once": ([unique_reads(conversations[0])], False),
        "Every conversation ends after three calls": (short, False),
        "The agent unfolds every result that has a marker, whole": (conversations, True),
    }
    rows = []
    for name, (some, greedy) in cases.items():
        async with sides.in_process() as tool:
            score = await sides.play(tool, some, replay.BOUND_MODEL, greedy=greedy)
        direct = await sides.play(sides.Direct(), some, replay.BOUND_MODEL)
        rows.append([name, f"{score['bill'] / direct['bill']:.3f}", f"{score['fetches'] / score['calls']:.1%}"])
    table("Worst cases", ["Case, with bound thinking", "Bill", "Fetches"], rows)


async def outputs(options, conversations):
    if not options.outputs:
        return
    ratios, call = defaultdict(list), Call("", "Bash", {"command": "./run"})
    with tempfile.TemporaryDirectory() as home:
        engine = Engine(settings := Settings(home=Path(home)), open_store(settings))
        for file in sorted(options.outputs.glob("*/*")):
            text = file.read_bytes().decode(errors="replace")
            views = (engine.fold_result(text, call, can_unfold).text for can_unfold in (False, True))
            ratios[file.parent.name].append([tokens.count(view) / max(1, tokens.count(text)) for view in views])
        engine.store.close()
    rows = [
        [name, *(f"{mean(pair[at] for pair in pairs):.2f}" for pairs in ratios.values())]
        for at, name in enumerate(["Lossless", "With the unfold tool"])
    ]
    table("Tokens left, by kind of output", ["", *ratios], rows)


async def delay(options, conversations):
    conversation = min(conversations, key=lambda each: abs(len(each.messages) - 200))
    names = ["relay", "infold", *["headroom"] * bool(options.headroom)]
    measured = {name: await speed.measure(name, conversation, options.headroom) for name in names}
    rows = [
        [figure, *(f"{figures[figure]:,.1f}" if figure in figures else "" for figures, _ in measured.values())]
        for figure in measured["infold"][0]
    ]
    table("Delay", ["", *names], rows)
    print(f"\n`infold --help` takes {min(speed.help_seconds() for _ in range(3)):.2f} s.")

    def draw(axes):
        for name, (_, by_size) in measured.items():
            axes.loglog(list(by_size), list(by_size.values()), marker="o", label=name)
        axes.set_xticks(list(by_size), list(map(str, by_size)))
        axes.minorticks_off()
        axes.set(xlabel="Request size, up to KB", ylabel="Median turn, ms")

    plot(options, "delay", draw)


async def kit(options, conversations):
    if not options.kit:
        print("\nThe outside kit is skipped: install compaction-conformance-kit==0.8.0, or give --kit.")
        return

    def ask(*arguments):  # Its exit code is 1 for any finding, so only a missing report is a failure.
        done = subprocess.run([options.kit, *arguments, "--format", "json"], stdout=subprocess.PIPE, check=False)
        return json.loads(done.stdout or sys.exit(f"{options.kit} gave no report"))

    ours = Path(__file__).with_name("compaction.py")
    specs = {
        "infold": f"{ours}:Infold",
        "infold, labels cut": f"{ours}:Unlabelled",
        "semantic-checklist": "compaction_kit:SemanticChecklistCompactor",
    }
    rows, budgets = [], ("--budgets", "0.1,0.2,0.3")
    for name, spec in specs.items():
        checks = [ask("check", spec, "--generated-seed", str(seed), *budgets)["budget_checks"] for seed in range(1, 21)]
        for entry, *generated in zip(ask("benchmark", "--spec", spec, *budgets)["entries"], *checks, strict=True):
            updates = entry["semantic"]
            rows.append(
                [
                    f"{entry['budget_fraction']:.0%}",
                    name if entry["budget_compliant"] else f"{name}, over its budget",
                    f"{entry['randomized']['overall_final_survival']:.0%}",
                    f"{updates['resolved_rate']:.0%}",
                    f"{updates['conflicts']['stale']} of {updates['conflicts']['n']}",
                    f"{updates['distinct_pair_rate']:.0%}",
                    " of ".join(str(sum(each[key] for each in generated)) for key in ("final_survived", "final_total")),
                ]
            )
    header = ["Budget", "Compactor", "Survival", "Updates resolved", "Stale values", "Distinct pairs", "Generated"]
    table("compaction-conformance-kit", header, sorted(rows))


async def live(options, conversations):
    if not options.model_url:
        print("\nThe live model is skipped: give --model-url.")
        return
    canaries = list({each.type: each for each in built_in(0) if not each.later}.values())
    small = {"messages": session(0, 1), "canaries": canaries, "budget": 250, "rounds": 1}
    agent = conformance.LiveAgent(conformance.Model(options.model_url, options.model))
    reports = {
        "The model summarises": conformance.conform(options.model_url, model=options.model, **small),
        "infold compacts": conformance.conform("infold", **small),
        "infold compacts, and the model answers": conformance.conform("infold", agent=agent, **small),
    }
    rows = [
        [
            name,
            f"{each.tokens_before:,}",
            f"{len(canaries) - len(each.losses)} of {len(canaries)}",
            "; ".join(each.faults),
        ]
        for name, each in reports.items()
    ]
    table("A live model", ["Run", "Tokens before", "Canaries kept", "Faults"], rows)


def script(name, *arguments, takes_folder=True):
    async def run(options, conversations):
        print(f"\n### {' '.join([name, *arguments])}\n", flush=True)
        folder = [options.conversations] * takes_folder
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), *folder, *arguments], check=True)

    return run


PARTS = {part.__name__: part for part in (bill, peer, worst, outputs, delay)}
PARTS |= {name: script(name) for name in ("hook", "retention", "compaction")}
PARTS |= {"grow": script("compaction", "--seeds", "1", "--grow", "0.1"), "kit": kit, "live": live}
PARTS |= {name: script(name, takes_folder=False) for name in ("ranking", "dashboard", "faults")}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("conversations", type=Path)
    parser.add_argument("--outputs", type=Path)
    parser.add_argument("--headroom", default=shutil.which("headroom"))
    parser.add_argument("--kit", default=shutil.which("compaction-kit"))
    parser.add_argument("--model-url")
    parser.add_argument("--model", default="")
    parser.add_argument("--only", default=",".join(PARTS), help="default: %(default)s")
    parser.add_argument("--plots", type=Path)
    options = parser.parse_args()
    if unknown := set(options.only.split(",")) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    conversations = [each for each in transcripts.read([options.conversations]) if len(each.messages) > 1]
    if not conversations:
        parser.error(f"{options.conversations} holds no conversation")
    machine = (
        f"{platform.system()} {platform.machine()}, {psutil.cpu_count()} cores, Python {platform.python_version()}"
    )
    print(f"{len(conversations)} conversations; {machine}")
    for name in options.only.split(","):
        asyncio.run(PARTS[name](options, conversations))


if __name__ == "__main__":
    main()
