"""Draws docs/dashboard.png: python benchmarks/dashboard_picture.py [FOLDER]

The traffic is made up, and goes through the real engine to a modelled provider. With FOLDER, a picture of each kind of
page goes there instead, for a look at a change. It needs Chromium.
"""

import asyncio
import os
import random
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from support import samples  # noqa: E402
from support.billed import Desk, request  # noqa: E402
from support.browser import browsing  # noqa: E402
from support.dialects import Step  # noqa: E402
from support.pages import reading  # noqa: E402

DAY = 86_400
TENANT = "made-up-traffic"
TASKS = (
    "Find out why the nightly export skips some orders",
    "Add a retry to the mail sender",
    "Move the coupon rules into their own module",
    "Speed up the search page",
)
TOOL_SIZES = {"Bash": 12, "Read": 5, "Edit": 4, "NotebookEdit": 6, "WebSearch": 5, "mcp__jira__search": 22}
TOOLS = [{"name": name, "description": samples.source(size), "input_schema": {}} for name, size in TOOL_SIZES.items()]
SYSTEM = f"You are Claude Code.\n{samples.source(170)}"


def step(pick):
    seed = pick.randrange(10_000)
    kind = pick.random()
    if kind < 0.3:
        lines = samples.source(pick.randrange(20, 70), seed).splitlines()
        numbered = "\n".join(f"{number:>6}\t{line}" for number, line in enumerate(lines, 1))
        return Step(numbered, "Read", {"file_path": f"/shop/orders/part_{seed}.py"})
    if kind < 0.34:
        return Step(samples.rows(120, seed), arguments={"command": f"./jobs --json --day {seed}"})
    return Step("The file has been updated.", "Edit", {"file_path": f"/shop/orders/part_{seed}.py"})


def play(desk, pick, ask, calls):
    desk.start()
    steps = []
    for _ in range(calls):
        body = request(*steps, system=SYSTEM, ask=ask, model="claude-sonnet-4-6")
        body["tools"] = [*TOOLS, body["tools"][-1]]
        desk.send(body, after=600 if pick.random() < 0.04 else 20, output=pick.randrange(200, 1000))
        steps.append(step(pick))


def fill_the_store():
    pick, desk = random.Random(3), Desk(tenant=TENANT, project="shop", mode="checkpoint", context_budget=55_000)
    for days_ago in range(14, -1, -1):
        if days_ago % 7 != 3:
            desk.now = time.time() - days_ago * DAY - 7200
            play(desk, pick, pick.choice(TASKS), pick.choice([10, 16, 24, 36, 70]))
    return desk.rows


async def draw(rows, folder):
    async with reading(tenant=TENANT) as reader, browsing() as page:

        async def visit(name, query=""):
            await page.goto(f"{reader.folder}{name}?key={reader.key['key']}{query}")

        await page.set_viewport_size({"width": 1200, "height": 800})
        if folder is None:
            await visit("")
            clip = {"x": 0, "y": 0, "width": 1200, "height": (await page.locator("#latest").bounding_box())["y"] - 1}
            await page.screenshot(path=ROOT / "docs" / "dashboard.png", full_page=True, clip=clip)
            return
        row = next(row for row in rows if row.checkpoint)
        pages = {
            "overview": ("", ""),
            "conversations": ("conversations", "&sort=cost"),
            "results": ("results", ""),
            "search": ("inspect", "&id=error"),
            "conversation": ("inspect", f"&id={row.conversation}"),
            "request": ("inspect", f"&id={row.id}"),
            "checkpoint": ("inspect", f"&id={row.checkpoint.key}"),
            "result": ("inspect", f"&id={next(act.original for row in rows for act in row.acts if act.omits)}"),
        }
        for name, address in pages.items():
            await visit(*address)
            for width in 1200, 390:
                await page.set_viewport_size({"width": width, "height": 800})
                clip = {"x": 0, "y": 0, "width": width, "height": 2000}
                await page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True, clip=clip)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["INFOLD_HOME"] = home
        asyncio.run(draw(fill_the_store(), sys.argv[1] if sys.argv[1:] else None))
