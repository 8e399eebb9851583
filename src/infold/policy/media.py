"""What a provider charges for an image or a PDF, in tokens. Every answer is bounded."""

import math

from infold.policy import models
from infold.policy.models import Images
from infold.wire.base import Provider
from infold.wire.media import Media

_UNMEASURED_IMAGE = 1600
_UNMEASURED_PAGES = 5
_MOST_PAGES = 600
_PAGE = {"anthropic": 2250 + 1568, "openai": 1500, "gemini": 560}
_GEMINI_DETAIL = {"LOW": 280, "MEDIUM": 560, "ULTRA_HIGH": 2240}
_GEMINI_IMAGE = 1120
_LOW_DETAIL = 85
_TILE = 170


def tokens(media: Media, provider: Provider, model: str) -> int:
    if media.text_tokens is not None:
        return media.text_tokens
    facts = models.of(model, provider)
    vendor = facts.vendor if facts.vendor in _PAGE else provider
    if media.is_document:
        return min(media.pages or _UNMEASURED_PAGES, _MOST_PAGES) * _PAGE[vendor]
    if vendor == "gemini":
        return _GEMINI_DETAIL.get(media.detail.removeprefix("MEDIA_RESOLUTION_"), _GEMINI_IMAGE)
    if not media.width:
        return _UNMEASURED_IMAGE
    if vendor == "openai" and media.detail == "low":
        return _LOW_DETAIL
    if facts.images.by_tiles:
        return _by_tiles(media)
    return _by_patches(media, facts.images)


def _by_patches(media: Media, rule: Images) -> int:
    scale = rule.longest_edge / max(media.width, media.height) if rule.longest_edge else 1
    most = rule.most_patches if media.detail == "high" else rule.most_by_default
    return round(min(_squares(media, rule.patch, scale), most) * rule.factor)


def _by_tiles(media: Media) -> int:
    scale = min(2048 / max(media.width, media.height), 768 / min(media.width, media.height))
    return _LOW_DETAIL + _TILE * _squares(media, 512, scale)


def _squares(media: Media, side: int, scale: float) -> int:
    """An image is shrunk, but never enlarged."""
    scale = min(scale, 1)
    return math.ceil(media.width * scale / side) * math.ceil(media.height * scale / side)
