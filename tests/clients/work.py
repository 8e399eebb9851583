"""Steps that several scenarios share."""

import re
import shlex


def unnumbered(shown):
    return re.sub(r"^ *\d+(\t|: |→)", "", shown, flags=re.MULTILINE)


def edit_of_what_was_shown(client, path):
    def step(results):
        old = re.search(r"def step_77\(.*\n.*\n.*", unnumbered(results[-1]))[0]
        return client.edit(path, old, old.replace("+ 77", "- 77"))

    return step


def add_the_tool_as_advised(machine, client):
    advice = re.search(r"To add it: (.*)", machine.wrap(*client.start("Hello.")).stderr)[1]
    machine.run(*shlex.split(advice))
    machine.settings = {path: path.read_bytes() for path in machine.settings}
