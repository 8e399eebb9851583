"""Headless Chromium, driven by Playwright, which is never asked to download a browser of its own."""

import os
import shutil
from contextlib import asynccontextmanager

import pytest

_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
CHROMIUM = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, _NAMES)), None)
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="no Chromium on PATH, and CHROMIUM does not name one")


@asynccontextmanager
async def browsing():
    """Yields a page. Its `complaints` are the console's errors, policy violations among them, and any dialog."""
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)
        page = await browser.new_page()
        page.complaints = []
        page.on("console", lambda message: message.type == "error" and page.complaints.append(message.text))
        page.on("pageerror", lambda error: page.complaints.append(str(error)))
        page.on("dialog", lambda dialog: page.complaints.append(dialog.message))
        yield page
        await browser.close()
