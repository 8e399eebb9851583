"""The one token counter, for folders, gate, ledger and reports.

Counts are o200k_base: exact for OpenAI's models, an estimate for the others.
"""

import sys

import toktok

from infold.memo import Memo

_WORTH_REMEMBERING = 1000  # Characters. Engine, router and folders each count the same new result.
_COUNTS: Memo[str, int] = Memo(1 << 19)


def count(text: str) -> int:
    if len(text) < _WORTH_REMEMBERING:
        return _count(text)
    return _COUNTS.get(text) or _COUNTS.put(text, _count(text), len(text))


def _count(text: str) -> int:
    try:
        # Not `batch_count`, which asks the system for its cores on every call: that takes longer than counting 4 KB.
        return int(toktok.truncate(text, sys.maxsize, "o200k_base")[1])
    except UnicodeEncodeError:  # A lone surrogate, from a client that cut a string in half.
        return _count(text.encode(errors="replace").decode())
