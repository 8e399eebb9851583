import asyncio
import os

import pytest

from infold import library
from infold.integrations import passage

# Read as the frameworks are imported. Nothing may leave loopback.
os.environ |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LANGSMITH_TRACING": "false", "DO_NOT_TRACK": "1"}


@pytest.fixture
def ledger():
    async def rows():
        await passage.worker().settled()
        return await asyncio.to_thread(lambda: list(library.engine().store.rows()))

    return rows
