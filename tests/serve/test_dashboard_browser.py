from functools import partial

import pytest
from aiohttp import web
from playwright.async_api import expect
from support import ledgers, postgres, samples
from support.browser import browsing, needs_chromium
from support.dialects import CHAT, GEMINI, MESSAGES, RESPONSES, Step
from support.loopback import proxying
from support.pages import reading

from infold.policy.ledger import Act

pytestmark = needs_chromium

PATIENCE = 60_000  # Milliseconds. On a busy machine a page asks less often.
HOSTILE = "</li></title></svg>\"'><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}"
OUTPUT = samples.rows().replace("error", "<img src=x onerror=alert(3)></ol><script>alert(4)</script>\u202e" + "w" * 300)
OVERFLOW = """() => [document.documentElement, ...document.querySelectorAll("section, ol")]
    .filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.innerText.slice(0, 40))"""


async def test_a_visit(provider):
    async with proxying(provider, project=HOSTILE) as rig, browsing() as page:

        async def look(heading):
            """Hostile text is on the page, as text, and nothing scrolls sideways on a phone."""
            await page.locator("h1", has_text=heading).wait_for()
            await page.wait_for_load_state()
            assert HOSTILE in await page.inner_text("main")
            assert await page.locator("main img, main script").count() == 0
            assert await page.evaluate(OVERFLOW) == []

        await page.set_viewport_size({"width": 360, "height": 740})
        await page.goto(rig.proxy.dashboard.link(rig.proxy.url))
        assert await page.inner_text("h1") == "Nothing here yet"
        await page.evaluate("window.neverReloaded = true")
        ledgers.record(ledgers.varied(200))
        await rig.views(MESSAGES, MESSAGES.request(Step(OUTPUT, tool=HOSTILE), model=HOSTILE))
        await page.get_by_text(HOSTILE).first.wait_for()
        await look("Overview")
        assert await page.evaluate("window.neverReloaded")
        assert await page.inner_text("#live") == "Live"

        await page.click("nav >> text=Conversations")
        await look("Conversations")
        await page.click("td a")
        await look("Conversation ")
        await page.click(".plot a")
        await look("Request")
        await page.click("td a")
        await look("Result ")
        original, view = [await page.inner_text(f"#{name}") for name in ("original", "view")]
        assert "<script>alert(4)</script>\\u202e" in original
        assert "<script>alert(4)</script>" in view
        await page.click("nav >> text=Results")
        await look("Results")
        await page.fill("[name=id]", view.splitlines()[0])
        await page.press("[name=id]", "Enter")
        await look("Result ")

        await page.set_viewport_size({"width": 1200, "height": 800})
        left, right = [await page.locator(f"#{name}").bounding_box() for name in ("original", "view")]
        assert left["y"] == right["y"]
        for scheme, is_light in ("light", True), ("dark", False):
            await page.emulate_media(color_scheme=scheme)
            red = await page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
            assert (red > 128) == is_light
        assert page.complaints == []

        # The policy is in force, and a violation would have been heard.
        async with page.expect_console_message(lambda message: "Content Security Policy" in message.text):
            await page.evaluate("document.body.setAttribute('style', 'color: red')")
        assert page.complaints


def jobs(team, count):
    """A log whose view has short markers, and hides the line that names the team."""
    lines = [f"ERROR job {n} failed" if n % 300 == 150 else f"INFO job {n} is done for team-{n}" for n in range(count)]
    lines[700] = f"INFO job 700 is done for team-{team}"
    return "\n".join(lines)


async def submit(page, words):
    await page.fill("header [name=id]", words)
    async with page.expect_navigation():
        await page.press("header [name=id]", "Enter")


async def follow(page, selector):
    async with page.expect_navigation():
        await page.click(selector)


@pytest.mark.parametrize("kind", postgres.STORES)
async def test_search_sorting_and_markers_on_openai_and_gemini_traffic(provider, kind):
    # Neither the order of arrival nor its reverse is the order of cost.
    traffic = [(CHAT, "Mend the cart", 50_000), (GEMINI, "Audit the mail", 900_000), (RESPONSES, "Tidy the docs", 100)]
    with postgres.database(kind) as store:
        async with proxying(provider, store=store) as rig, browsing() as page:
            views = {}
            for n, (dialect, ask, tokens) in enumerate(traffic):
                provider.handler = partial(answer, dialect.reply(fresh=tokens))
                step = Step(jobs(90_000 + n, 1500), arguments={"command": f"./jobs.sh {dialect.name}"})
                [views[dialect]] = await rig.views(dialect, dialect.request(step, ask=ask))

            async def titles():
                return await page.locator("#conversations td a").all_inner_texts()

            await page.goto(rig.proxy.dashboard.link(rig.proxy.url))
            await follow(page, "nav >> text=Conversations")
            assert await titles() == ["Tidy the docs", "Audit the mail", "Mend the cart"]
            await follow(page, "th >> text=Cost")
            assert await titles() == ["Audit the mail", "Mend the cart", "Tidy the docs"]
            await follow(page, "th[aria-sort=descending] a")
            assert await titles() == ["Tidy the docs", "Mend the cart", "Audit the mail"]

            for n, (dialect, ask, _) in enumerate(traffic):
                word = f"team-{90_000 + n}"
                await submit(page, word.upper())
                [hit] = await page.locator(".hit").all_inner_texts()
                assert f"./jobs.sh {dialect.name}" in hit and ask in hit
                assert await page.inner_text("mark") == word
                await follow(page, ".hit > a")
                await expect(page.locator("#found")).to_be_in_viewport()
                assert word in await page.inner_text("#found")

                lines = views[dialect].splitlines()
                await submit(page, lines[0])
                assert await page.locator("#view li").all_text_contents() == lines
                shaded = await page.locator("#view .marker").all_text_contents()
                assert shaded == [line for line in lines if "[infold" in line]

            await follow(page, "nav >> text=Results")
            await page.select_option("[name=view]", "omits")
            await page.fill("[name=about]", "gemini")
            await follow(page, ".filters button")
            assert await page.locator("#results code").all_inner_texts() == ["./jobs.sh gemini"]
            assert page.complaints == []


async def answer(reply, request):
    return web.json_response(reply)


async def test_an_update_never_takes_a_selection_or_the_focus():
    acts = tuple(Act(f"pin{n}", f"{n:014d}", "Bash", ("logs",), 900, 100, True, "") for n in range(3))
    ledgers.record([ledgers.row(acts=acts)])
    async with reading() as reader, browsing() as page:
        await page.clock.install()
        await page.goto(f"{reader.folder}results?key={reader.key['key']}")
        state, rows = page.locator("#live"), page.locator("#results tbody tr")

        async def add_a_result(number):
            ledgers.record([ledgers.row(number, acts=acts[:1], conversation="d" * 16)])
            await page.clock.fast_forward(30_000)

        # All three rows link to one request. The focus is on the last of those links.
        last_link = page.locator("#results td:last-child a").last
        await last_link.focus()
        await add_a_result(1)
        await expect(rows).to_have_count(4, timeout=PATIENCE)
        await expect(last_link).to_be_focused()

        await page.locator("h1").select_text()
        await expect(state).to_have_text("Paused while text is selected", timeout=PATIENCE)
        await add_a_result(2)
        await page.fill("[name=about]", "half a wo")
        await expect(state).to_have_text("Paused while you filter", timeout=PATIENCE)
        await page.clock.fast_forward(30_000)
        assert await rows.count() == 4

        await page.locator("[name=about]").blur()
        await page.clock.fast_forward(30_000)
        await expect(rows).to_have_count(5, timeout=PATIENCE)
        await expect(state).to_have_text("Live")
        assert await page.input_value("[name=about]") == "half a wo"
        assert page.complaints == []
