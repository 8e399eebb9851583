"""Real PostgreSQL for tests: databases in the cluster of `.ci/postgres`, and servers that a test may stop."""

import os
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import chown
from uuid import uuid4

import psutil
import pytest

needed = pytest.mark.skipif(
    "TEST_POSTGRES_URL" not in os.environ, reason="needs a PostgreSQL server: run the tests through .ci/postgres"
)
STORES = ["sqlite", pytest.param("postgres", marks=needed)]


def connect(url):
    import psycopg

    return psycopg.connect(url, autocommit=True)


@contextmanager
def database(kind="postgres"):
    """The URL of an empty database. None for "sqlite", which the setting takes as not given."""
    if kind == "sqlite":
        yield None
        return
    cluster, name = os.environ["TEST_POSTGRES_URL"], f"test_{uuid4().hex}"
    with connect(f"{cluster}/postgres") as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield f"{cluster}/{name}"
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


class Server:
    def __init__(self, folder):
        self._data, self._process = folder / "data", None
        self._as = {"user": "postgres", "cwd": "/"} if os.geteuid() == 0 else {}
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"postgresql://infold:hunter2-password@127.0.0.1:{self._port}/postgres"
        (folder / "password").write_text("hunter2-password")
        for path in (folder, folder / "password") if self._as else ():
            chown(path, "postgres")
        options = ["-U", "infold", "--pwfile", folder / "password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale"]
        subprocess.run([*self._program("initdb"), *options, "--no-sync"], check=True, capture_output=True, **self._as)

    def start(self):
        import psycopg

        options = ["-p", str(self._port), "-h", "127.0.0.1", "-k", "", "-F"]
        self._process = subprocess.Popen([*self._program("postgres"), *options], stderr=subprocess.DEVNULL, **self._as)
        while self._process.poll() is None:
            with suppress(psycopg.OperationalError), connect(self.url):
                return
            time.sleep(0.05)
        raise RuntimeError("PostgreSQL did not start")

    def stop(self):
        """As in a crash: no goodbye, and recovery at the next start."""
        if self._process and self._process.poll() is None:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()

    @contextmanager
    def frozen(self):
        """Connections stay open, and nothing answers."""
        first = psutil.Process(self._process.pid)
        first.suspend()
        processes = [first, *first.children()]
        try:
            _signal(processes, signal.SIGSTOP)
            yield
        finally:
            _signal(processes, signal.SIGCONT)

    def _program(self, name):
        return [Path(os.environ["TEST_POSTGRES_BIN"], name), "-D", self._data]


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


@contextmanager
def own_server():
    # Not under the test's folder, which the server's user may not enter.
    with tempfile.TemporaryDirectory(prefix="infold-postgres.", dir="/tmp") as folder:
        server = Server(Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()
