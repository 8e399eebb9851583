"""The demo: a short conversation through the real proxy, on tool output produced on the spot."""

import fnmatch
import inspect
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp

from infold import markers
from infold.library import tool
from infold.serve.proxy import running
from infold.serve.standin import standing_in
from infold.settings import Settings

# A few hundred tests of the standard library's codecs, and one that fails.
_TESTS = """\
import encodings.aliases
import unittest

SKIPPED = {"base64_codec", "bz2_codec", "hex_codec", "mbcs", "quopri_codec", "rot_13", "uu_codec", "zlib_codec"}
SAMPLES = {"digits": "0123456789", "letters": "abc XYZ", "marks": "(a, b). c?"}


class RoundTrip(unittest.TestCase):
    def test_ascii_price(self):
        self.assertEqual("5 euros".encode("ascii").decode("ascii"), "5 EUR")


def round_trip(codec, text):
    return lambda self: self.assertEqual(text.encode(codec).decode(codec), text)


for codec in sorted(set(encodings.aliases.aliases.values()) - SKIPPED):
    for name, text in SAMPLES.items():
        setattr(RoundTrip, f"test_{codec}_{name}", round_trip(codec, text))
"""
_FILES = """\
import json, pathlib, sysconfig
files = sorted(pathlib.Path(sysconfig.get_path("stdlib")).glob("encodings/*.py"))
print(json.dumps([{"file": f.name, "package": f.parent.name, "bytes": f.stat().st_size} for f in files], indent=2))
"""


@dataclass
class Step:
    title: str
    tool: str
    arguments: dict[str, str]
    original: str
    view: str = ""


@dataclass(frozen=True)
class Outcome:
    steps: list[Step]
    history_kept: bool  # Every request repeated the earlier views byte for byte, which is what keeps the cache.
    unfold_call: dict[str, str]
    unfolded: str
    originals_kept: bool


async def run() -> Outcome:
    """Uses a scratch store and no settings, so it leaves nothing behind."""
    with tempfile.TemporaryDirectory() as folder:
        steps = _steps(Path(folder))
        async with (
            standing_in() as provider,
            running(Settings(home=Path(folder), port=0, upstream=provider.url, mode="append")) as proxy,
            aiohttp.ClientSession(raise_for_status=True) as client,
        ):
            for done in range(1, len(steps) + 1):
                async with client.post(f"{proxy.url}/v1/messages", json=_request(steps[:done])):
                    pass
            sent = [
                [m["content"][0]["content"] for m in json.loads(body)["messages"][2::2]] for body in provider.received
            ]
            for step, view in zip(steps, sent[-1], strict=True):
                step.view = view
            call = {"id": markers.id_of(steps[0].original), "query": "utf_8"}
            folded = [step.original for step in steps if step.view != step.original]
            return Outcome(
                steps,
                history_kept=all(views == sent[-1][: len(views)] for views in sent),
                unfold_call=call,
                unfolded=tool.answer(proxy.engine, call)[0],
                originals_kept=all(proxy.engine.original(markers.id_of(text)) == text for text in folded),
            )


def _steps(folder: Path) -> list[Step]:
    def python(*arguments: str) -> str:
        done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, check=False)
        return (done.stdout + done.stderr).decode(errors="replace")

    (folder / "test_codecs.py").write_text(_TESTS, encoding="utf-8")
    source = inspect.getsource(fnmatch)
    read = {"file_path": "fnmatch.py"}
    return [
        Step("A test run", "Bash", {"command": "python -m unittest -v"}, python("-m", "unittest", "-v")),
        Step("A JSON answer", "list_files", {}, python("-c", _FILES)),
        Step("A source file, which stays exact", "Read", read, source),
        Step("The same file after an edit", "Read", read, source.replace("def filter(", "def select(")),
    ]


def _request(steps: list[Step]) -> dict[str, Any]:
    messages: list[dict[str, Any]] = [{"role": "user", "content": "Find out why the build is red."}]
    for number, step in enumerate(steps):
        call = {"type": "tool_use", "id": f"call_{number}", "name": step.tool, "input": step.arguments}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": step.original}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    return {"model": "claude-sonnet-4-5", "max_tokens": 100, "tools": [tool.unfold_tool()], "messages": messages}
