"""The measurements by which providers price images and PDFs. The length of their base64 is not one."""

import binascii
import io
import re
import zlib
from dataclasses import dataclass, field
from typing import Any

_HEADER_CHARS = 512 * 1024  # A JPEG's size follows its metadata, which is rarely longer.
_PAGE = re.compile(rb"/Type\s{0,8}/Page\b")
_PAGE_COUNT = re.compile(rb"/Count\s{1,8}(\d{1,5})")


@dataclass(frozen=True, slots=True)
class Media:
    """Zeros stand for what could not be measured, as with a URL or a file id."""

    checksum: int = 0
    is_document: bool = False
    width: int = 0
    height: int = 0
    pages: int = 0
    detail: str = ""
    # Of a document that is given as text. Stored keys are made from the repr, so it is no part of that.
    text_tokens: int | None = field(default=None, repr=False)


def measure(encoded: Any, is_document: bool = False, detail: Any = "") -> Media:
    """`encoded` is base64, a data URL, or anything else that stands for a file."""
    if not isinstance(encoded, str):
        return Media(is_document=is_document)
    checksum = zlib.crc32(encoded[-4096:].encode(errors="replace"), len(encoded))
    if encoded.startswith("data:"):
        encoded = encoded.partition(",")[2]
    if is_document or encoded.startswith("JVBER"):  # "%PDF"
        data = _decoded(encoded)
        pages = len(_PAGE.findall(data)) or max(map(int, _PAGE_COUNT.findall(data)), default=0)
        return Media(checksum, is_document=True, pages=pages)
    width, height = _size(_decoded(encoded[:_HEADER_CHARS]))
    return Media(checksum, width=width, height=height, detail=detail if isinstance(detail, str) else "")


def _decoded(encoded: str) -> bytes:
    try:
        return binascii.a2b_base64(encoded.replace("-", "+").replace("_", "/") + "==")
    except ValueError:
        return b""


def _size(data: bytes) -> tuple[int, int]:
    if not data.startswith((b"\x89PNG", b"\xff\xd8", b"GIF8", b"RIFF")):  # The formats that providers take.
        return 0, 0
    import imagesize

    width, height = imagesize.get(io.BytesIO(data))
    return (width, height) if width > 0 and height > 0 else (0, 0)
