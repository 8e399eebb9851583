"""Where each client keeps its transcripts, and which of them belong to a project.

A transcript's project is what its records say. Folder names cannot be turned back into paths.
"""

import os
from dataclasses import dataclass
from hashlib import sha256
from itertools import islice
from pathlib import Path

from infold.transcripts import gemini, jsonfile
from infold.transcripts.reading import UNREADABLE, files_under, is_within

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

    logs = [path for path in files_under([claude, *codex]) if ".jsonl" in path.suffixes]
    logs += files_under(sorted(chats.glob("*/chats")))
    mine = [path for path in logs if project is None or _belongs(path, project)]
    return Found(mine + sorted(opencode.glob("opencode*.db")), [claude, *codex, chats, opencode])


def _folder(variable: str, default: Path) -> Path:
    value = os.environ.get(variable, "").strip()
    return Path(value).expanduser() if value else default


def _belongs(path: Path, project: Path) -> bool:
    if root := gemini.project_root(path):
        return is_within(root, project)
    try:
        for record in filter(None, islice(jsonfile.records(path), _RECORDS_BEFORE_A_DIRECTORY)):
            payload = record.get("payload")
            if isinstance(cwd := (payload if isinstance(payload, dict) else record).get("cwd"), str):
                return is_within(cwd, project)
            if "projectHash" in record:
                spellings = (project.absolute(), project.resolve())
                return record["projectHash"] in [sha256(os.fsencode(name)).hexdigest() for name in spellings]
    except UNREADABLE:
        return True  # It may be this project's, so let `read` name it among the files skipped.
    return False
