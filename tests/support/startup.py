"""Makes each of the suite's processes start sooner. pytest loads this before its other plug-ins and any test."""

import compileall
import gc
import sys
from pathlib import Path

import pytest

import infold

# pytest rewrites the assertions of every test and plug-in, Hypothesis included. Where PYTHONDONTWRITEBYTECODE is set,
# each worker would do all of that again.
sys.dont_write_bytecode = False

# Imports make many objects and little garbage.
gc.disable()


def pytest_configure(config):
    """Under that variable, every process that a test starts would also compile infold again."""
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(Path(infold.__file__).parent, quiet=2)


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop():
    """What is loaded by now stays to the end, and a pass over every SDK and every test would be slow."""
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)
    gc.enable()
