"""The one token counter, for folders, gate, ledger and reports.

Counts are o200k_base: exact for OpenAI's models, an estimate for the others.
"""

import toktok


def count(text: str) -> int:
    try:
        return toktok.batch_count([text], "o200k_base", 1)[0]
    except UnicodeEncodeError:  # A lone surrogate, from a client that cut a string in half.
        return count(text.encode(errors="replace").decode())
