"""A process that has loaded infold, and forks for each command. tests/support/commands.py starts it.

An order is a message of JSON with four descriptors: the command's three streams, and a pipe for the report. The report
is a line with the command's process id, and later a line with its exit code.
"""

import atexit
import gc
import json
import os
import pkgutil
import socket
import sys
from contextlib import suppress
from importlib import import_module

from infold import cli, tokens

PACKAGES = ("cli", "engine", "learn", "library", "measure", "serve", "transcripts")
LIBRARIES = ("genai_prices.data", "pydantic.type_adapter", "rich.console", "rich.progress", "rich.table", "typer")
SLOW_AND_SELDOM_USED = ("infold.serve.mcp", "infold.serve.mcp_http")
LONGEST_ORDER = 1 << 18
EXIT_CODES = []  # In a fork, that of its command, once it has ended.


def load():
    gc.disable()
    names = list(LIBRARIES)
    for package in PACKAGES:
        folders = import_module(f"infold.{package}").__path__
        names += [module.name for module in pkgutil.iter_modules(folders, f"infold.{package}.")]
    for name in names:
        if name not in SLOW_AND_SELDOM_USED:
            import_module(name)
    tokens.count("This loads the vocabulary.")
    gc.freeze()
    gc.enable()


def serve(orders):
    while True:
        order, descriptors, *_ = socket.recv_fds(orders, LONGEST_ORDER, 4)
        if not order:
            return
        if os.fork() == 0:
            orders.close()
            supervise(json.loads(order), *descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        with suppress(ChildProcessError):  # Collects a supervisor that has ended, if there is one.
            os.waitpid(-1, os.WNOHANG)


def supervise(order, stdin, stdout, stderr, report):
    """Only a parent can learn an exit code, so each command has one that waits for it."""
    command = os.fork()
    if command == 0:
        os.close(report)
        become(order, [stdin, stdout, stderr])
        run_command()  # It exits.
    for stream in stdin, stdout, stderr:
        os.close(stream)
    os.write(report, b"%d\n" % command)
    _, status = os.waitpid(command, 0)
    os.write(report, b"%d\n" % os.waitstatus_to_exitcode(status))
    os._exit(0)


def become(order, streams):
    """Gives the fork what a new process would have been started with."""
    sys.argv[:] = ["infold", *order["arguments"]]
    os.environ.clear()
    os.environ.update(order["env"])
    os.chdir(order["cwd"])
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)


def run_command():
    try:
        cli.main()
    except SystemExit as ending:
        EXIT_CODES.append(ending.code or 0)
        raise


def leave_early():
    """Ends a fork once its threads and other exit handlers are done.

    The interpreter would go on to free every module, and so copy most of the template's memory. That takes longer than
    the usual command.
    """
    if EXIT_CODES:
        gc.collect()  # Closes what the command has left open.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(EXIT_CODES[0])


if __name__ == "__main__":
    atexit.register(leave_early)  # The first to be registered runs last.
    load()
    serve(socket.socket(fileno=int(sys.argv[1])))
