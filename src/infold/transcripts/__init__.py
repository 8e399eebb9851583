"""Past conversations, from the files that coding agents and recorders leave behind, in one form.

    tally = Tally()
    for conversation in read(paths or find().paths, tally):
        ...

`tally` then says which files were read, and what was passed over.
"""

from infold.transcripts.finding import Found, find
from infold.transcripts.model import Conversation, Tally, text_of
from infold.transcripts.reading import files_under, read

__all__ = ["Conversation", "Found", "Tally", "files_under", "find", "read", "text_of"]
