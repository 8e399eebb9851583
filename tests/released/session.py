"""Uses infold as a program would, through its command and its routes, and describes what comes back."""

import json
import os
import re
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from released import apis
from released.conversations import CASES
from released.results import log
from released.surface import shape
from support.commands import run

from infold import markers

TOKEN = "a-token-for-this-test-only"
CASE = CASES["messages-first-sight"]
MCP_HEADERS = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}

# A package that uses both entry points. Its observer writes down every documented field that it is given.
PLUG_IN = """
import json
from infold import markers
from infold.folders.protocol import Declined, View

class Folder:
    name = "plug-in"

    def fold(self, section):
        if not section.may_omit or "sorter" not in section.text:
            raise Declined("not ours")
        last = section.first_line + section.text.count("\\n") - 1
        yield View(markers.gap(section.id, section.first_line, last, "the plug-in's lines") + "\\n", "selection")

class Observer:
    def observe(self, stage, exchange):
        names = "request_id time provider model original_messages folded_messages tokens_before tokens_after transforms"
        seen = {name: getattr(exchange, name) for name in names.split()}
        for name in "original_messages", "folded_messages":
            seen[name] = [{"role": message.get("role", "")} for message in seen[name]]
        if stage == "answered" and exchange.answer.usage:
            answer = exchange.answer
            usage = {name: getattr(answer.usage, name) for name in ("input", "read", "write", "write_long", "output")}
            seen["answer"] = {"status": answer.status, "finished": answer.finished, "usage": usage}
        with open(f"observed-{stage}.json", "w") as file:
            json.dump(seen, file)
"""
ENTRY_POINTS = "[infold.folders]\nours = plug_in:Folder\n[infold.observers]\nours = plug_in:Observer\n"


class Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        usage = {"input_tokens": 5, "cache_read_input_tokens": 2000, "output_tokens": 40}
        body = json.dumps({"type": "message", "content": [], "stop_reason": "end_turn", "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Session:
    """Everything happens in one folder, which is also the user's home."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {name: value for name, value in os.environ.items() if name in ("PATH", "SYSTEMROOT")}
        self.env |= dict.fromkeys(("HOME", "USERPROFILE", "PYTHONPATH"), str(folder))
        self.env |= {"INFOLD_HOME": str(folder / "infold"), "INFOLD_TENANT": "ann", "INFOLD_PROJECT": "post"}
        (folder / "plug_in.py").write_text(PLUG_IN)
        info = folder / "plug_in-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Name: plug_in\nVersion: 1\n")
        (info / "entry_points.txt").write_text(ENTRY_POINTS)

    def describe(self):
        with self._proxy():
            described = {"provider routes": self._provider_routes(), "routes": self._own_routes()}
            described["metrics"] = dict(re.findall(r"^# TYPE (infold\S+) (\S+)", self._ask("/metrics")[1], re.M))
            tools = {tool["name"]: tool for tool in self._mcp_tools()}
            described["mcp tools"] = tools
            described["mcp unfold"] = json.dumps(tools["unfold"])
        return described | {"observers": self._observed(), "plug-in folder": self._plugged_in(), **self._reports()}

    @contextmanager
    def _proxy(self):
        with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as provider:
            threading.Thread(target=provider.serve_forever, daemon=True).start()
            flags = ["--port", "0", "--upstream", f"http://127.0.0.1:{provider.server_port}", "--record", "recorded"]
            command = [sys.executable, "-m", "infold", "proxy", *flags]
            env = self.env | {"INFOLD_TOKENS": f"ann:{TOKEN}"}
            with subprocess.Popen(command, cwd=self.folder, env=env, stdout=subprocess.PIPE, text=True) as process:
                try:
                    self.port = int(re.search(r"http://127\.0\.0\.1:(\d+)", process.stdout.readline())[1])
                    yield
                finally:
                    process.terminate()  # It writes its last ledger rows before it ends.
                    provider.shutdown()

    def _ask(self, path, body=None, headers=None):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request("POST" if body else "GET", f"/t/{TOKEN}{path}", body, headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()

    def _provider_routes(self):
        statuses = {}
        for wire in reversed(apis.PATHS):  # The observer keeps the last call, and the stand-in answers as Anthropic.
            for call in CASES[f"{wire}-first-sight"].calls()[:3]:
                statuses[apis.PATHS[wire]] = self._ask(apis.PATHS[wire], call.body)[0]
        return statuses

    def _own_routes(self):
        with_json = {
            "/healthz": None,
            "/readyz": None,
            "/readyz?strict": None,
            "/infold/compress?model=m&can_unfold=true&frozen_messages=1&idle_seconds=1": CASE.calls()[1].body,
            "/infold/unfold": json.dumps({"id": markers.id_of(log().text), "lines": "1-2"}),
        }
        described = {}
        for path, body in with_json.items():
            status, text = self._ask(path, body)
            fields = shape(json.loads(text))
            if "output" in fields:
                fields["output"] = {}  # It is the caller's own request.
            described[path] = {"status": status, "fields": fields}
        for path in "/metrics", "/infold/dashboard/", "/infold/dashboard/export.csv":
            described[path] = {"status": self._ask(path)[0]}
        return described

    def _mcp_tools(self):
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
        return json.loads(self._ask("/infold/mcp", request, MCP_HEADERS)[1])["result"]["tools"]

    def _observation(self, stage):
        return json.loads((self.folder / f"observed-{stage}.json").read_text())

    def _observed(self):
        return {stage: shape(self._observation(stage)) for stage in ("received", "folded", "sent", "answered")}

    def _plugged_in(self):
        return "plug-in" in self._observation("folded")["transforms"]

    def _run(self, *arguments):
        done = run(arguments, b"", self.env, cwd=self.folder)
        assert done.returncode == 0, (arguments, done.stderr)
        return done.stdout.decode()

    def _reports(self):
        (self.folder / "past.json").write_bytes(CASE.calls()[-1].body)
        (self.folder / "loop.jsonl").write_text(_loop(self.folder))
        commands = (
            "stats",
            "replay past.json --scenario auto",
            "probe recorded",
            "conform infold --rounds 1",
            "learn loop.jsonl",
        )
        reports = {each.split()[0]: shape(json.loads(self._run(*each.split(), "--json"))) for each in commands}
        columns = self._run("stats", "--csv").splitlines()[0].split(",")
        return {"json": reports, "csv columns": {name: position for position, name in enumerate(columns)}}


def _loop(project):
    """A Claude Code transcript in which the agent fetches the same lines again and again, so that `learn` finds one."""
    messages = [{"role": "user", "content": "Why did belt 2 jam?"}]
    for count in 50, 100, 150:
        command = f"grep -rn routed logs | head -{count}"
        hits = "\n".join(f"logs/sorter.log:{n}:routed parcel {n * 7} to belt 2" for n in range(1, count + 1))
        call = {"type": "tool_use", "id": f"toolu_{count}", "name": "Bash", "input": {"command": command}}
        usage = {"input_tokens": 9, "cache_read_input_tokens": 10_000, "output_tokens": 50}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": hits}
        reply = {"role": "assistant", "id": f"msg_{count}", "model": CASE.model, "content": [call], "usage": usage}
        messages += [reply, {"role": "user", "content": [result]}]
    messages.append({"role": "assistant", "content": [{"type": "text", "text": "A label came off."}]})
    lines = []
    for n, message in enumerate(messages):
        record = {"type": message["role"], "uuid": str(n), "sessionId": "s", "cwd": str(project), "message": message}
        lines.append(json.dumps(record | {"timestamp": f"2026-02-03T08:00:{n:02}Z"}))
    return "\n".join(lines) + "\n"
