"""The encoding of a user's file: the one that its byte order mark names, or else UTF-8.

Windows editors and PowerShell's ">" write such marks, for UTF-8 and for UTF-16.
"""

import webencodings

MARK_SIZE = 3


def decode(data: bytes, errors: str = "strict") -> str:
    """The text, without its mark."""
    text, _ = webencodings.decode(data, webencodings.UTF8, errors)
    return text


def of(data: bytes) -> str:
    """The name of the codec for a file that starts so. It keeps the mark, so the text can be written back as it was."""
    _, encoding = webencodings.decode(data[:MARK_SIZE], webencodings.UTF8)
    return encoding.name


def encode_like(old: bytes, text: str) -> bytes:
    """A file's new text, with the encoding and the mark of its old bytes."""
    codec = of(old)
    mark = "\ufeff".encode(codec)
    encoded = text.encode(codec)
    return mark + encoded if old.startswith(mark) else encoded
