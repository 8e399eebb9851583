"""Any program that reads the base-URL variables of the providers' own SDKs, and aider, which is one."""

from infold.agents.launch import Launch
from infold.wire.base import Provider

# What each SDK expects its base URL to end in, and the variables that it reads. LiteLLM reads both of a pair, so where
# the user has set one, a default in the other could outrank it.
VARIABLES: dict[Provider, tuple[str, ...]] = {
    "anthropic": ("", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"),
    "openai": ("/v1", "OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "gemini": ("", "GOOGLE_GEMINI_BASE_URL"),
}


async def prepare(launch: Launch) -> None:
    dotenv = launch.upwards(".env")
    env = launch.env
    for provider, (suffix, *names) in VARIABLES.items():
        given = [name for name in names if env.get(name)]
        for name in given:
            await launch.redirect(name, "")
        if not given and not any(launch.left_to_dotenv(name, dotenv) for name in names):
            await launch.redirect(names[0], launch.upstream(provider) + suffix)


async def prepare_aider(launch: Launch) -> None:
    await prepare(launch)
    launch.notes.append("aider sends files and output as user text, which infold never changes. Usage is recorded.")
