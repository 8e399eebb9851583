"""Claude Code's SessionStart hook after a compaction: says the user's standing instructions again, word for word.

A summary paraphrases rules or drops them, and a model heeds a hook's directive better than a summary's mention.
"""

import json
import re
import sys
from pathlib import Path

from infold.compaction.standing import standing_instructions
from infold.transcripts import Tally, jsonfile, text_of
from infold.transcripts.claude_code import ClaudeCode
from infold.transcripts.model import Json

LONGEST = 10_000  # Characters. Claude Code moves a longer context to a file and shows only its start.
_FIRST_BUDGET = 2000  # Tokens.
_BARE_COMMAND = re.compile(r"<command-name>/compact<|<command-args></command-args>")


def context(transcript: Path) -> str:
    """From every stretch of the transcript, since a rule may be several compactions old."""
    reader = ClaudeCode(transcript, Tally())
    for record in jsonfile.records(transcript):
        with reader.tolerant():
            if record and not _in_the_users_name(record):
                reader.add(record)
    reader.finish()
    messages = [message for stretch in reader.ready for message in stretch.messages]
    if not messages:
        return ""
    budget = _FIRST_BUDGET
    text = standing_instructions(messages, budget)
    while len(text) > LONGEST:
        budget = budget * 3 // 4
        text = standing_instructions(messages, budget)
    return text


def _in_the_users_name(record: Json) -> bool:
    """A subagent's brief or a bare slash command has the user's role, but must not be restated as the user's word."""
    if record.get("isSidechain"):
        return True
    said = text_of(record["message"].get("content")) if record.get("type") == "user" else ""
    return said.lstrip().startswith("<command-") and bool(_BARE_COMMAND.search(said))


def main() -> None:
    told = json.load(sys.stdin.buffer)
    if text := context(Path(told["transcript_path"])):
        print(json.dumps({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}))


if __name__ == "__main__":
    main()
