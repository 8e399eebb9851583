"""A request's row reaches the ledger wherever and whenever its answer ends, in a process that is not ours."""

import json
import os
import subprocess
import sys

import pytest
from support.dialects import MESSAGES

from infold import library

OPENING = """
import concurrent.futures.thread, gc, multiprocessing, sys, threading, time
from infold import library
from infold.integrations import host
from infold.runtime import flight
from infold.wire import formats
from infold.wire.model import Answer

class begin:
    def __init__(self):
        outgoing = flight.prepare(library.engine(), flight.Incoming(formats.MESSAGES, "generate", sys.argv[1].encode()))
        self.flight = flight.Flight(library.engine(), outgoing.exchange, host.books())

    def end(self):
        self.flight.land(lambda: Answer(200))
"""


def rows_after(script):
    command = [sys.executable, "-W", "ignore", "-c", OPENING + script, json.dumps(MESSAGES.request("ok"))]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert (ended.returncode, ended.stderr) == (0, "")
    ids = [row.id for row in library.engine().store.rows()]
    assert len(set(ids)) == len(ids)
    return len(ids)


def test_the_collector_may_end_an_abandoned_stream_in_the_midst_of_any_other_work():
    script = """
abandoned, others = [begin() for _ in range(200)], [begin() for _ in range(20)]
pool = concurrent.futures.ThreadPoolExecutor(1)

def collecting(phase, _):
    if abandoned and threading.current_thread() is threading.main_thread():
        abandoned.pop().end()

gc.callbacks.append(collecting)
gc.set_threshold(1)
for way in others:
    way.end()
    pool.submit(int)
gc.callbacks.remove(collecting)
for way in abandoned:
    way.end()
"""
    assert rows_after(script) == 220


def test_a_thread_that_outlives_the_main_one_still_gets_its_row():
    script = """
def late(way):
    threading.main_thread().join()
    way.end()

threading.Thread(target=late, args=[begin()]).start()
"""
    assert rows_after(script) == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_worker_writes_its_own_rows_before_it_ends_and_not_its_parents():
    script = """
def call():
    unfinished = begin()
    begin().end()

call()
worker = multiprocessing.get_context("fork").Process(target=call)
worker.start()
worker.join()
"""
    assert rows_after(script) == 2
