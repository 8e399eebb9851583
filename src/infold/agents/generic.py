"""Any program that reads the base-URL variables of the providers' own SDKs, and aider, which is one."""

from typing import NamedTuple

from infold.agents.launch import Launch
from infold.wire.base import Provider


class Sdk(NamedTuple):
    suffix: str  # What it expects its base URL to end in.
    variables: tuple[str, ...]  # Those that it takes a base URL from.


SDKS: dict[Provider, Sdk] = {
    "anthropic": Sdk("", ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE")),
    "openai": Sdk("/v1", ("OPENAI_BASE_URL", "OPENAI_API_BASE")),
    "gemini": Sdk("", ("GOOGLE_GEMINI_BASE_URL",)),
}


async def prepare(launch: Launch) -> None:
    dotenv = launch.upwards(".env")
    for provider, (suffix, names) in SDKS.items():
        given = [name for name in names if launch.env.get(name)]
        for name in given:
            await launch.redirect(name, "")
        # LiteLLM reads both of a pair, so where the user has set one, a default in the other could outrank it.
        if not given and not any(launch.left_to_dotenv(name, dotenv) for name in names):
            await launch.redirect(names[0], launch.upstream(provider) + suffix)


async def prepare_aider(launch: Launch) -> None:
    await prepare(launch)
    launch.notes.append("aider sends files and output as user text, which infold never changes. Usage is recorded.")
