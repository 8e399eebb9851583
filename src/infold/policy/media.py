"""What a provider charges for an image or a PDF, in tokens. Every answer is bounded."""

import math
import re

from infold.wire.base import Provider
from infold.wire.media import Media

_UNMEASURED_IMAGE = 1600
_UNMEASURED_PAGES = 5
_MOST_PAGES = 600
_PAGE = {"anthropic": 2250 + 1568, "openai": 1500, "gemini": 560}
_GEMINI_DETAIL = {"LOW": 280, "MEDIUM": 560, "ULTRA_HIGH": 2240}
_LARGE_IMAGES = re.compile(r"fable|mythos|(opus|sonnet|haiku)-(4[-.][7-9]|[5-9])(?!\d)")


def tokens(media: Media, provider: Provider, model: str) -> int:
    provider = "anthropic" if "claude" in model else "gemini" if "gemini" in model else provider
    if media.is_document:
        return min(media.pages or _UNMEASURED_PAGES, _MOST_PAGES) * _PAGE[provider]
    if provider == "gemini":
        return _GEMINI_DETAIL.get(media.detail.removeprefix("MEDIA_RESOLUTION_"), 1120)
    if not media.width:
        return _UNMEASURED_IMAGE
    if provider == "anthropic":
        edge, most = (2576, 4784) if _LARGE_IMAGES.search(model) else (1568, 1568)
        return min(_patches(media, 28, edge / max(media.width, media.height)), most)
    return _openai(media, model)


def _openai(media: Media, model: str) -> int:
    if media.detail == "low":
        return 85
    if "gpt-4o" in model:
        scale = min(2048 / max(media.width, media.height), 768 / min(media.width, media.height))
        return 85 + 170 * _patches(media, 512, scale)
    uncapped = media.detail != "high" and re.search(r"gpt-(5\.[6-9]|[6-9])", model)
    factor = 2.46 if "nano" in model else 1.62 if "mini" in model else 1
    return round(min(_patches(media, 32), 30_000 if uncapped else 2500) * factor)


def _patches(media: Media, side: int, scale: float = 1) -> int:
    scale = min(scale, 1)
    return math.ceil(media.width * scale / side) * math.ceil(media.height * scale / side)
