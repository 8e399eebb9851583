"""A small agent on Anthropic's API. It takes a prompt on standard input, and writes the model's answer to a file."""

import argparse
import http.client
import json
import os
import subprocess
import sys
from pathlib import Path


def ask(request):
    connection = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://"))
    connection.request("POST", "/v1/messages", json.dumps(request))
    response = connection.getresponse()
    if response.status != 200:
        sys.exit(f"the model answered {response.status}")
    return json.load(response)["content"][0]


def answer(call):
    if call["name"] == "run":
        return Path("log.txt").read_text()
    command = [sys.executable, "-m", "infold", "unfold", call["input"]["id"], "--lines", call["input"]["lines"]]
    lines = subprocess.run(command, capture_output=True, text=True).stdout
    return f"[infold {call['input']['id']}: unfolded lines]\n{lines}"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", default="claude-sonnet-4-5")
    model = parser.parse_args().model
    memory = Path(os.environ["INFOLD_RUN_DIR"], "history.json")
    messages = json.loads(memory.read_text()) if os.environ["INFOLD_TURN"] != "1" else []
    messages.append({"role": "user", "content": sys.stdin.read()})
    schema = {"type": "object", "properties": {name: {"type": "string"} for name in ("id", "lines", "query")}}
    tools = [{"name": name, "description": "Does so.", "input_schema": schema} for name in ("run", "unfold")]
    while True:
        block = ask({"model": model, "max_tokens": 99, "tools": tools, "messages": messages})
        messages.append({"role": "assistant", "content": [block]})
        if block["type"] == "text":
            break
        result = {"type": "tool_result", "tool_use_id": block["id"], "content": answer(block)}
        messages.append({"role": "user", "content": [result]})
    Path("answer.txt").write_text(block["text"])
    memory.write_text(json.dumps(messages))


if __name__ == "__main__":
    main()
