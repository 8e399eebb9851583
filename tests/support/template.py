"""A process that has loaded infold, and forks once for each command. tests/support/commands.py starts it.

It reads an order as a line of JSON, and answers with the command's exit code.
"""

import gc
import json
import os
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from infold import cli, tokens

PACKAGES = ("cli", "engine", "learn", "library", "measure", "transcripts")
LIBRARIES = ("genai_prices.data", "pydantic.type_adapter", "rich.console", "rich.progress", "rich.table", "typer")


def load():
    for name in LIBRARIES:
        import_module(name)
    for name in PACKAGES:
        package = import_module(f"infold.{name}")
        for module in pkgutil.iter_modules(package.__path__):
            import_module(f"infold.{name}.{module.name}")
    tokens.count("This loads the vocabulary.")
    gc.freeze()


def become(order):
    """Gives the fork what a new process would have been started with."""
    sys.argv[:] = ["infold", *order["arguments"]]
    os.environ.clear()
    os.environ.update(order["env"])
    os.chdir(order["cwd"])
    for number, (name, mode) in enumerate([("stdin", "rb"), ("stdout", "wb"), ("stderr", "wb")]):
        with Path(order["io"], name).open(mode) as file:
            os.dup2(file.fileno(), number)


def serve():
    while line := sys.stdin.readline():
        child = os.fork()
        if child == 0:
            become(json.loads(line))
            cli.main()  # It exits.
        _, status = os.waitpid(child, 0)
        print(os.waitstatus_to_exitcode(status), flush=True)


if __name__ == "__main__":
    load()
    serve()
