"""Reproduces every figure in the docs, as Markdown on standard output.

    pip install -e '.[bench]'
    python benchmarks/run.py CONVERSATIONS [--headroom PROGRAM] [--cliff PROGRAM] [--outputs FOLDER] [--plots FOLDER]
        [--only PART,...] [--kit PROGRAM] [--model-url URL] [--model NAME]

CONVERSATIONS is a folder of anything that `infold replay` reads. --outputs is a folder of tool outputs, one subfolder
for each kind. Headroom and CliffCompaction are measured too if they are on PATH or named. So is `compaction-kit`, whose
Python must be able to import infold. Nothing leaves this machine but what is sent to --model-url, an OpenAI-compatible
server.
"""

import argparse
import asyncio
import json
import platform
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean

import bills
import large
import psutil
import speed
from pages import plot, table
from worst import worst

from infold import tokens, transcripts
from infold.engine import Engine
from infold.measure import conformance
from infold.measure.conformance.canaries import built_in
from infold.measure.conformance.script import session
from infold.settings import Settings
from infold.store import open_store
from infold.wire.model import Call


def outputs(options, bench):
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


def delay(options, bench):
    conversation = min(bench.conversations, key=lambda each: abs(len(each.messages) - 200))
    names = ["relay", "infold", *["headroom"] * bool(options.headroom)]
    measured = {name: asyncio.run(speed.measure(name, conversation, options.headroom)) for name in names}
    longest = max(bench.conversations, key=lambda each: len(each.messages))
    for name in ("relay", "infold"):
        figures, _ = measured[name]
        figures |= asyncio.run(large.measure(name, longest))
    rows = [
        [figure, *(f"{figures[figure]:,.1f}" if figure in figures else "" for figures, _ in measured.values())]
        for figure in measured["infold"][0]
    ]
    table("Delay", ["", *names], rows)
    print(f"\n`infold --help` takes {min(speed.help_seconds() for _ in range(3)):.2f} s.")

    def draw(figure):
        axes = figure.subplots()
        for name, (_, by_size) in measured.items():
            axes.loglog(list(by_size), list(by_size.values()), marker="o", label=name)
        axes.set_xticks(list(by_size), list(map(str, by_size)))
        axes.yaxis.get_major_locator().set_params(subs=(1, 2, 5))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
        axes.set(xlabel="Request size, up to KB", ylabel="Median turn, ms")
        axes.legend(frameon=False, fontsize="small")

    plot(options, "delay", draw)


def kit(options, bench):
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


def live(options, bench):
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
    def run(options, bench):
        print(f"\n### {' '.join([name, *arguments])}\n", flush=True)
        folder = [options.conversations] * takes_folder
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), *folder, *arguments], check=True)

    return run


PARTS = {part.__name__: part for part in (bills.bill, bills.length, bills.peers, bills.budget, worst, outputs, delay)}
PARTS |= {name: script(name) for name in ("retention", "compaction")}
PARTS |= {"grow": script("compaction", "--seeds", "1", "--grow", "0.1"), "kit": kit, "live": live}
PARTS |= {name: script(name, takes_folder=False) for name in ("ranking", "dashboard", "faults")}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("conversations", type=Path)
    parser.add_argument("--outputs", type=Path)
    parser.add_argument("--headroom", default=shutil.which("headroom"))
    parser.add_argument("--cliff", default=shutil.which("cliff"))
    bills.add_options(parser)
    parser.add_argument("--kit", default=shutil.which("compaction-kit"))
    parser.add_argument("--model-url")
    parser.add_argument("--model", default="")
    parser.add_argument("--only", default=",".join(PARTS), help="default: %(default)s")
    parser.add_argument("--plots", type=Path)
    options = parser.parse_args()
    if unknown := set(options.only.split(",")) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    if options.every < 1:
        parser.error("--every must be 1 or more")
    conversations = [each for each in transcripts.read([options.conversations]) if len(each.messages) > 1]
    if not conversations:
        parser.error(f"{options.conversations} holds no conversation")
    machine = (
        f"{platform.system()} {platform.machine()}, {psutil.cpu_count()} cores, Python {platform.python_version()}"
    )
    print(f"{len(conversations)} conversations; {machine}")
    bench = bills.Bench(conversations, options)
    for name in options.only.split(","):
        PARTS[name](options, bench)


if __name__ == "__main__":
    main()
