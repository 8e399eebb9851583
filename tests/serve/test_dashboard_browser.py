from support import ledgers, samples
from support.browser import browsing, needs_chromium
from support.dialects import MESSAGES, Step
from support.loopback import proxying

pytestmark = needs_chromium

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
