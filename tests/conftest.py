import os

import pytest
from hypothesis import HealthCheck, settings
from support.dialects import DIALECTS
from support.loopback import providing, proxying

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

USERS_OWN = ("INFOLD_", "ANTHROPIC_", "OPENAI_", "GEMINI_", "GOOGLE_", "CLAUDE_", "CODEX_", "XDG_", "AWS_")
MOST_WORKERS = 4  # Each starts proxies and browsers of its own, and all share one PostgreSQL server's connections.


def pytest_xdist_auto_num_workers(config):
    """The whole suite uses several cores. A run that names its files or folders stays in one process."""
    if config.args_source is pytest.Config.ArgsSource.ARGS:
        return 0
    return min(os.cpu_count() or 1, MOST_WORKERS)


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
