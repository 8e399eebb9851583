"""Steps that several scenarios share."""

import re


def unnumbered(shown):
    return re.sub(r"^ *\d+(\t|: |→)", "", shown, flags=re.MULTILINE)


def edit_of_what_was_shown(client, path):
    def step(results):
        old = re.search(r"def step_77\(.*\n.*\n.*", unnumbered(results[-1]))[0]
        return client.edit(path, old, old.replace("+ 77", "- 77"))

    return step
