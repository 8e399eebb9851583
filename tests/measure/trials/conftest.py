"""`infold eval` in this process, a small agent as its command, and a scripted provider with a prompt cache."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from infold import cli, markers
from infold.measure.trials import halting

HERE = Path(__file__).parent
# The key's line looks like all the others, so a view leaves it out.
LOG = "\n".join(f"10:{n // 60:02}:{n % 60:02} INFO worker {n % 4} stored key k{n * 7919}" for n in range(400))
KEY = f"k{205 * 7919}"
KEY_LINE = LOG.splitlines()[205]
TASK = {"name": "key", "folder": "project", "prompt": "Find the key.", "check": f"grep -qx {KEY} answer.txt"}


def use(name, **arguments):
    return {"type": "tool_use", "id": f"toolu_{name}", "name": name, "input": arguments}


def results_of(body):
    blocks = [block for each in body["messages"] if isinstance(each["content"], list) for block in each["content"]]
    return [block["content"] for block in blocks if block["type"] == "tool_result"]


def careful_model(body):
    """Reads the log, unfolds if the key's line is hidden, and answers with what it was shown."""
    results = results_of(body)
    if not results:
        return use("run", command="./logs")
    if KEY_LINE in results[-1]:
        return {"type": "text", "text": KEY}
    if len(results) == 1 and markers.ids_in(results[0]):
        return use("unfold", id=markers.ids_in(results[0])[0], lines="200-210")
    return {"type": "text", "text": "I cannot tell."}


class Provider(BaseHTTPRequestHandler):
    """`server.model` gives a reply's block, or a status to fail with. A prefix that was sent before is a cache read."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = json.dumps([body.get("tools"), body.get("system"), body["messages"]])[:-2]
        read = max((len(each) for each in self.server.cached if prompt.startswith(each)), default=0) // 4
        self.server.received.append(body)
        block = self.server.model(body)
        if isinstance(block, int):
            self.answer(block, {"type": "error", "error": {"message": "No."}})
            return
        self.server.cached.append(prompt)
        usage = {"input_tokens": len(prompt) // 4 - read, "cache_read_input_tokens": read, "output_tokens": 10}
        self.answer(200, {"type": "message", "content": [block], "usage": usage if self.server.tells_usage else {}})

    def answer(self, status, value):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def model(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.model, server.received, server.cached, server.tells_usage = careful_model, [], [], True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("INFOLD_UPSTREAM", server.url)
        monkeypatch.setenv("no_proxy", "*")
        yield server
        server.shutdown()


class Bench:
    """A folder with a suite in it."""

    log, key_line = LOG, KEY_LINE
    agent = f'"{sys.executable}" -S "{HERE / "agent.py"}"'
    harmful_proxy = f'"{sys.executable}" -S "{HERE / "harmful_proxy.py"}" {{port}} {{upstream}}'

    def __init__(self, folder, capture, monkeypatch):
        self.folder, self._capture, self._monkeypatch = folder, capture, monkeypatch
        self.project = folder / "project"
        self.project.mkdir()
        (self.project / "log.txt").write_text(LOG)
        self.suite({})

    def suite(self, *changes):
        """One task for each change to the usual one. None leaves a field out."""
        tables = []
        for change in changes:
            fields = {name: value for name, value in (TASK | change).items() if value is not None}
            tables.append("[[task]]\n" + "".join(f"{name} = {json.dumps(each)}\n" for name, each in fields.items()))
        (self.folder / "suite.toml").write_text("\n".join(tables))

    def infold(self, *arguments):
        """The exit code. The output is in `out` and `err`."""
        self._monkeypatch.setattr(sys, "argv", ["infold", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        self.out, self.err = self._capture.readouterr()
        return ended.value.code or 0

    def trial(self, *arguments, agent=None, code=0):
        """The report. Unless the arguments name arms, the trial compares two that are both untouched."""
        arms = [] if "--arm" in arguments else ["--arm", "a=untouched", "--arm", "b=untouched"]
        usual = ["suite.toml", "--agent", agent or self.agent, "--yes", "--json", "--repeats", 1]
        assert self.infold("eval", *usual, *arms, *arguments) == code, self.err
        return json.loads(self.out) if self.out else None


@pytest.fixture
def bench(tmp_path, capsys, monkeypatch):
    if sys.platform == "win32":
        pytest.skip("the tasks' checks are for a POSIX shell")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(halting, "PAUSES", (0, 0))
    return Bench(tmp_path, capsys, monkeypatch)
