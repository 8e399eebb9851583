"""Fuzzes the line folders with atheris: `python benchmarks/fuzz_lines.py FOLDER -max_total_time=120`.

FOLDER is a folder's name, or several joined by commas. Inputs are real-looking output with lines spliced in and
repeated, since random bytes would only ever be declined. A folder may decline, but never raise, take long, or omit
without a marker.
"""

import sys
import time
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["infold"]):
    from infold.folders import renderer, router, verifier
    from infold.folders.kinds import terminal
    from infold.folders.protocol import Context, Declined, Hint, Section

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.line_outputs import SAMPLES

NAMES = sys.argv.pop(1).split(",")
FOLDERS = [folder for folder in router.built_in() if folder.name in NAMES]
SEEDS = [text.split("\n") for name, text in SAMPLES.values() if name in NAMES]
PIECES = [line for lines in SEEDS for line in (*lines[:12], *lines[-12:])]


def build(data: bytes) -> str:
    source = atheris.FuzzedDataProvider(data)
    lines = list(source.PickValueInList(SEEDS)[: source.ConsumeIntInRange(0, 400)])
    while source.remaining_bytes():
        piece = source.PickValueInList(PIECES)
        cut = source.ConsumeIntInRange(0, len(piece))
        noise = source.ConsumeUnicode(source.ConsumeIntInRange(0, 8))
        line = piece[:cut] + noise + piece[cut:] * source.ConsumeBool()
        at = source.ConsumeIntInRange(0, len(lines))
        lines[at : at + source.ConsumeIntInRange(0, 2)] = [line] * source.PickValueInList([1, 1, 1, 4, 20])
    return "\n".join(lines)


def check(data: bytes) -> None:
    text = build(data)
    start = time.process_time()
    assert terminal.clean(text).count("\n") == text.count("\n")
    section = Section(text, Context("0" * 14), may_omit=True, hint=Hint((0.5, 1, 3)[len(data) % 3]))
    for folder in FOLDERS:
        with suppress(Declined):
            for layout in folder.fold(section):
                view = renderer.render(layout, section)
                if view.restores:
                    view.restores()  # False is an answer: the router then drops the view.
                else:
                    assert verifier.fault(view, section, layout, folder.name) == ""
    assert time.process_time() - start < 2


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
