import asyncio
import os

import pytest
from support.unfolding_model import play

from infold import library
from infold.integrations import host

# Read as the frameworks are imported. Nothing may leave loopback.
LISTS = "MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES"
os.environ |= {f"LITELLM_LOCAL_{name}": "True" for name in LISTS}
os.environ |= {"LITELLM_MODE": "PRODUCTION", "LANGSMITH_TRACING": "false", "DO_NOT_TRACK": "1"}  # And no .env is read.


@pytest.fixture
def ledger():
    async def rows():
        await host.books().settled()
        return await asyncio.to_thread(lambda: list(library.engine().store.rows()))

    return rows


@pytest.fixture
def model(provider):
    return play(provider)
