"""The one token counter, for folders, gate, ledger and reports.

Counts are o200k_base: exact for OpenAI's models, an estimate for the others.
"""

import sys
import threading

import toktok

from infold.memo import Memo

_ENCODING = "o200k_base"
_SHARES = 32
_WORTH_REMEMBERING = 1000  # Characters. Engine, router and folders each count the same new result.
_COUNTS: Memo[str, int] = Memo(1 << 19)


class _Counter(threading.local):
    """Is set up once in each thread that counts.

    toktok gives such a thread a table of recent words, of 16 MB. A batch on many threads makes tables of 1 MB and
    leaves them behind, so this thread takes one of those. It counts just as fast.
    """

    is_ready = False

    def count(self, text: str) -> int:
        if not self.is_ready:
            toktok.batch_count([" "] * _SHARES, _ENCODING, threads=_SHARES)
            self.is_ready = True
        # Not `batch_count`, which asks the system for its cores on every call: that takes longer than counting 4 KB.
        return int(toktok.truncate(text, sys.maxsize, _ENCODING)[1])


_COUNTER = _Counter()


def count(text: str) -> int:
    if len(text) < _WORTH_REMEMBERING:
        return _count(text)
    return _COUNTS.get(text) or _COUNTS.put(text, _count(text), len(text))


def _count(text: str) -> int:
    try:
        return _COUNTER.count(text)
    except UnicodeEncodeError:  # A lone surrogate, from a client that cut a string in half.
        return _COUNTER.count(text.encode(errors="replace").decode())
