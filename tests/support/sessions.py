"""Writes transcripts as Claude Code does."""

import json
import os
import uuid
from datetime import UTC, datetime

from support import commands


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), encoding="utf-8")
    return path


class Session:
    def __init__(self, cwd="/code/app", start=1_700_000_000, model="claude-sonnet-4-5", context=10_000):
        self.records, self.cwd, self.now, self.model, self.context = [], str(cwd), start, model, context
        self.say("Find out why the job times out.")

    def add(self, kind, message=None, **more):
        stamp = datetime.fromtimestamp(self.now, UTC).isoformat()
        record = {"type": kind, "uuid": str(uuid.uuid4()), "sessionId": "s", "cwd": self.cwd, "timestamp": stamp}
        self.records.append(record | ({"message": message} if message else {}) | more)
        self.now += 1
        return self

    def say(self, text, **more):
        return self.add("user", {"role": "user", "content": text}, **more)

    def reply(self, *blocks, id=None, **more):
        usage = {"input_tokens": 0, "cache_read_input_tokens": self.context, "output_tokens": 50}
        id = id or f"msg_{len(self.records)}"
        message = {"role": "assistant", "id": id, "model": self.model, "content": list(blocks), "usage": usage}
        return self.add("assistant", message, **more)

    def result(self, id, output, error=False):
        return self.say([{"type": "tool_result", "tool_use_id": id, "content": output, "is_error": error}])

    def call(self, name, arguments, output="", error=False, id=None):
        id = id or f"toolu_{len(self.records)}"
        return self.reply({"type": "tool_use", "id": id, "name": name, "input": arguments}).result(id, output, error)

    def bash(self, command, output="", error=False, id=None):
        return self.call("Bash", {"command": command}, f"Exit code 1\n{output}" if error else output, error, id)

    def edit(self, path="src/app.py"):
        return self.call("Edit", {"file_path": path, "old_string": "a", "new_string": "b"}, "The file was updated.")

    def done(self):
        return self.reply({"type": "text", "text": "Done."})

    def write(self, path):
        return write_lines(path, self.records)


def hits(last, first=1):
    return "\n".join(f"logs/job.log:{n}:TimeoutError in worker {n * 7} after retry" for n in range(first, last + 1))


def infold(*arguments, cwd=None, env=None):
    """Runs the CLI to its end, and gives its output as text."""
    done = commands.run(arguments, b"", env or os.environ, cwd)
    done.stdout = done.stdout.decode(errors="replace").replace(os.linesep, "\n")
    done.stderr = done.stderr.decode(errors="replace").replace(os.linesep, "\n")
    return done
