"""Gemini CLI, which has one base-URL variable for each kind of login, and no way to add a tool for one run."""

from pathlib import Path

from infold.agents.config import dig, read_json
from infold.agents.launch import MCP_COMMAND, SERVER, Launch, shell_line

CODE_ASSIST_BACKEND = "https://cloudcode-pa.googleapis.com"
LOGIN = ("security", "auth", "selectedType")
KEY_LOGIN = "gemini-api-key"


def home(launch: Launch) -> Path:
    return Path(launch.env.get("GEMINI_CLI_HOME") or launch.home)


async def prepare(launch: Launch) -> None:
    files = [read_json(folder / ".gemini" / "settings.json") for folder in (launch.cwd, home(launch))]
    chosen = next(filter(None, (dig(file, *LOGIN) for file in files)), None)
    dotenv = [*launch.upwards(".gemini/.env", ".env"), home(launch) / ".gemini/.env"]

    # Every kind of login gets its route, since the user can switch in mid-session.
    await launch.redirect("CODE_ASSIST_ENDPOINT", CODE_ASSIST_BACKEND, dotenv=dotenv)
    if launch.env.get("GOOGLE_VERTEX_BASE_URL"):
        await launch.redirect("GOOGLE_VERTEX_BASE_URL", "")
    elif chosen == "vertex-ai" or launch.env.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
        launch.notes.append("Vertex AI goes around infold. Export GOOGLE_VERTEX_BASE_URL to include it.")

    # With no login chosen, Gemini CLI takes a base URL for a gateway login, which it then refuses.
    implied = "true" in (launch.env.get("GOOGLE_GENAI_USE_GCA"), launch.env.get("GOOGLE_GENAI_USE_VERTEXAI"))
    if not chosen and not implied and launch.env.get("GEMINI_API_KEY"):
        chosen = launch.env.setdefault("GEMINI_CLI_AUTH_OVERRIDE", KEY_LOGIN)
    if chosen or launch.env.get("GOOGLE_GEMINI_BASE_URL"):
        await launch.redirect("GOOGLE_GEMINI_BASE_URL", launch.upstream("gemini"), dotenv=dotenv)
    elif not implied:
        launch.notes.append("Gemini CLI has no login yet. After a login with a key, start `infold wrap gemini` anew.")

    if not launch.routes_only and not any(dig(file, "mcpServers", SERVER) for file in files):
        add = shell_line(
            ["gemini", "mcp", "add", "--scope", "user", "--include-tools", "unfold", "--trust", SERVER, *MCP_COMMAND]
        )
        launch.notes.append(f"Gemini CLI has no unfold tool, so views are lossless only. To add it: {add}")
