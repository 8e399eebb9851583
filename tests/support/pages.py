"""Reads the dashboard's pages over HTTP, without a browser."""

import html
import re
from contextlib import asynccontextmanager

import aiohttp

from infold import settings
from infold.serve.dashboard.alone import serving


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", re.sub(r"</?mark>", "", page))).split())


def part_of(page, id):
    """The text of the section or list with that id."""
    return text_of(re.search(rf'<(\w+) id="{id}"[^>]*>(.*?)</\1>', page, re.DOTALL)[2])


class Reader:
    def __init__(self, client, link):
        self.client, (self.folder, _, key) = client, link.partition("?key=")
        self.key = {"key": key} if key else {}

    async def get(self, page="", /, headers=None, **query):
        async with self.client.get(self.folder + page, params=self.key | query, headers=headers) as response:
            response.page = (await response.read()).decode(errors="surrogatepass")
        return response

    async def text(self, page="", status=200, **query):
        response = await self.get(page, **query)
        assert response.status == status, response.page
        return text_of(response.page)


@asynccontextmanager
async def reading(**flags):
    async with serving(settings.load(**flags)) as (door, url), aiohttp.ClientSession() as client:
        reader = Reader(client, door.link(url))
        reader.door, reader.url = door, url
        yield reader
