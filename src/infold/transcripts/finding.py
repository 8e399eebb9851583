"""Where each client keeps its transcripts, and which of them belong to a project.

A transcript's project is what its records say. Folder names cannot be turned back into paths.
"""

import os
from dataclasses import dataclass
from hashlib import sha256
from itertools import islice
from pathlib import Path

from infold.transcripts import gemini, jsonfile
from infold.transcripts.model import Json
from infold.transcripts.reading import UNREADABLE, files_under, is_within
from infold.wire.base import table

_RECORDS_BEFORE_A_DIRECTORY = 200


@dataclass(frozen=True, slots=True)
class Found:
    paths: list[Path]
    searched: list[Path]


def find(project: Path | None = None) -> Found:
    """The user's transcripts, or one project's. Pass the same `project` to `read`."""
    home = Path.home()
    claude = _folder("CLAUDE_CONFIG_DIR", home / ".claude") / "projects"
    codex = [_folder("CODEX_HOME", home / ".codex") / name for name in ("sessions", "archived_sessions")]
    chats = _folder("GEMINI_CLI_HOME", home) / ".gemini" / "tmp"
    opencode = _folder("XDG_DATA_HOME", home / ".local" / "share") / "opencode"
    pi = _folder("PI_CODING_AGENT_DIR", home / ".pi" / "agent") / "sessions"
    qwen = _folder("QWEN_HOME", home / ".qwen") / "projects"
    copilot = _folder("COPILOT_HOME", home / ".copilot") / "session-state"

    folders = [claude, *codex, pi, *sorted(qwen.glob("*/chats"))]
    logs = [path for path in files_under(folders) if ".jsonl" in path.suffixes]
    logs += sorted(copilot.glob("*/events.jsonl"))
    logs += files_under(sorted(chats.glob("*/chats")))
    mine = [path for path in logs if project is None or _belongs(path, project)]
    return Found(mine + sorted(opencode.glob("opencode*.db")), [claude, *codex, chats, opencode, pi, qwen, copilot])


def _folder(variable: str, default: Path) -> Path:
    value = os.environ.get(variable, "").strip()
    return Path(value).expanduser() if value else default


def _belongs(path: Path, project: Path) -> bool:
    if root := gemini.project_root(path):
        return is_within(root, project)
    try:
        for record in filter(None, islice(jsonfile.records(path), _RECORDS_BEFORE_A_DIRECTORY)):
            cwd = _cwd_in(record)
            if isinstance(cwd, str):
                return is_within(cwd, project)
            if "projectHash" in record:
                spellings = (project.absolute(), project.resolve())
                return record["projectHash"] in [sha256(os.fsencode(name)).hexdigest() for name in spellings]
    except UNREADABLE:
        return True  # It may be this project's, so let `read` name it among the files skipped.
    return False


def _cwd_in(record: Json) -> object:
    """Codex has it in `payload`, and Copilot CLI in `data.context`."""
    holder = table(record.get("payload")) or table(table(record.get("data")).get("context")) or record
    return holder.get("cwd")
