"""Claude Code's SessionStart hook after a compaction: says the user's standing instructions again, word for word.

A summary paraphrases rules or drops them, and a model heeds a hook's directive better than a summary's mention.
"""

import json
import sys

from infold.compaction import standing_instructions
from infold.transcripts import read

LONGEST = 10_000  # Characters. Claude Code moves a longer context to a file and shows only its start.


def context(transcript: str) -> str:
    """From every stretch of the transcript, since a rule may be several compactions old."""
    messages = [message for stretch in read([transcript]) for message in stretch.messages]
    budget = 2000
    while len(text := standing_instructions(messages, budget) if messages else "") > LONGEST:
        budget = budget * 3 // 4
    return text


if __name__ == "__main__" and (text := context(json.load(sys.stdin.buffer)["transcript_path"])):
    print(json.dumps({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}))
