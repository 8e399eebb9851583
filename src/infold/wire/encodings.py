"""Content encodings, with a bound on how far a body may expand."""

import gzip
import io
import zlib
from collections.abc import Iterator

import zstandard

MB = 1 << 20
_ALLOWED = 32 * MB  # Any body may expand to this.
_RATIO = 100  # How far a body may expand beyond that. Only media make a real one so large, and they hardly compress.
_TRUSTED = 4 * MB  # What expands further is measured first, and expanded again only if it is within its limit.


class TooLarge(Exception):
    def __init__(self, limit: int) -> None:
        super().__init__(f"the request body is larger than infold's limit of {limit // MB} MiB for it")


def decode(body: bytes, encoding: str, limit: int) -> bytes | None:
    """None for an unknown encoding or a damaged body, which are the upstream's to judge."""
    if (encoding := _named(encoding)) in ("", "identity"):
        return body
    limit = min(limit, max(_ALLOWED, _RATIO * len(body)))
    try:
        pieces, size = [], 0
        for piece in _pieces(body, encoding):
            size += len(piece)
            if size > limit:
                raise TooLarge(limit)
            if size <= _TRUSTED:
                pieces.append(piece)
        return b"".join(pieces if size <= _TRUSTED else _pieces(body, encoding))
    except (ValueError, OSError, EOFError, zlib.error, zstandard.ZstdError):
        return None


def encode(body: bytes, encoding: str) -> bytes:
    match _named(encoding):
        case "gzip" | "x-gzip":
            return gzip.compress(body, 1, mtime=0)
        case "deflate":
            return zlib.compress(body, 1)
        case "zstd":
            return zstandard.compress(body, 1)
        case "br":
            import brotli

            return bytes(brotli.compress(body, quality=1))
    return body


def _named(header: str) -> str:
    return header.strip().lower()


def _pieces(body: bytes, encoding: str) -> Iterator[bytes]:
    match encoding:
        case "gzip" | "x-gzip":
            file = gzip.GzipFile(fileobj=io.BytesIO(body))
            return iter(lambda: file.read(MB), b"")
        case "zstd":
            reader = zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True)
            return iter(lambda: reader.read(MB), b"")
        case "deflate":
            return _inflated(body)
        case "br":
            return _unbrotlied(body)
    raise ValueError(encoding)


def _inflated(body: bytes) -> Iterator[bytes]:
    decoder = zlib.decompressobj()
    while piece := decoder.decompress(body, MB):
        body = decoder.unconsumed_tail
        yield piece


def _unbrotlied(body: bytes) -> Iterator[bytes]:
    import brotli

    decoder = brotli.Decompressor()
    try:
        while piece := decoder.process(body, output_buffer_limit=MB):
            body = b""
            yield piece
    except brotli.error as error:
        raise ValueError("damaged brotli data") from error
