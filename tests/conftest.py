import os
import sys
from functools import cache
from importlib.metadata import entry_points

import pytest
import trustme
from hypothesis import HealthCheck, settings
from support.dialects import DIALECTS
from support.loopback import providing, proxying

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

USERS_OWN = ("INFOLD_", "ANTHROPIC_", "OPENAI_", "GEMINI_", "GOOGLE_", "CLAUDE_", "CODEX_", "XDG_", "AWS_")
MOST_WORKERS = 4  # Each starts proxies and browsers of its own, and all share one PostgreSQL server's connections.
MOSTLY_WAITING = ("test_keep_warm.py", "test_store_faults.py")  # For a cache's lifetime, a lock or a retry.


def pytest_collection_modifyitems(items):
    """Tests that wait go first, while the other workers have plenty to do. At the end they would leave cores idle."""
    items.sort(key=lambda item: item.path.name not in MOSTLY_WAITING)


def pytest_xdist_auto_num_workers(config):
    """The whole suite uses several cores. A run that names its files or folders stays in one process.

    One more worker than cores uses the time in which tests wait for a timer or the disk.
    """
    if config.args_source is pytest.Config.ArgsSource.ARGS:
        return 0
    return min((os.cpu_count() or 1) + 1, MOST_WORKERS)


@pytest.fixture(autouse=True, scope="session")
def no_waiting_for_the_disk():
    """Each new store would wait for the disk several times, which only a power cut could show."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("infold.store.sqlite._SYNCHRONOUS", "OFF")
        yield


@pytest.fixture(autouse=True, scope="session")
def entry_points_read_once():
    """Each new engine looks through every installed package for plug-ins. Only another `sys.path` finds others."""

    @cache
    def read(group, search_path):
        return entry_points(group=group)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("infold.engine.extensions.entry_points", lambda group: read(group, tuple(sys.path)))
        yield


@pytest.fixture(autouse=True, scope="session")
def no_public_certificates(tmp_path_factory):
    """Every new HTTP client would load all of the system's certificates, though no test leaves this machine."""
    file = tmp_path_factory.mktemp("certificates") / "unused.pem"
    trustme.CA().cert_pem.write_to_path(file)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(file))
        for name in "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS":
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test sees the user's own settings, store or agent folders."""
    for name in list(os.environ):
        if name.startswith(USERS_OWN):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("BOTO_CONFIG", os.devnull)
    folder = tmp_path / "user"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    monkeypatch.setenv("INFOLD_HOME", str(folder / "infold"))
    return folder / "infold"


@pytest.fixture
async def provider(home):
    async with providing() as provider:
        yield provider


@pytest.fixture
async def rig(provider):
    async with proxying(provider) as rig:
        yield rig


@pytest.fixture(params=DIALECTS, ids=lambda dialect: dialect.name)
def dialect(request):
    return request.param
