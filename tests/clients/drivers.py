"""For each real client: how a user would set it up and run it headless, and how its model would call its tools."""

import json
import re
import shlex

from clients.dialects import Use

KEY = "dummy-key"


class Client:
    name = ""
    options = ()  # infold's own.
    rewrites = 0  # How many of the first messages the client itself writes anew on resuming.

    def start(self, prompt):
        """The words after `infold wrap`."""
        return [self.name, *self.options, "--", *self.arguments(prompt)]

    def add_tool(self, machine):
        """Follows the advice of `infold wrap`, if the client cannot be given the unfold tool for one run."""

    def text_of(self, unfolded):
        return unfolded

    def resume(self, advice, prompt):
        """`advice` is what the summary told the user to type after `infold wrap`."""
        return [*advice, *self.arguments(prompt)]


class Claude(Client):
    name = "claude"

    def set_up(self, machine, provider):
        machine.env["ANTHROPIC_API_KEY"] = KEY
        permissions = {"allow": ["Bash", "Edit"], "defaultMode": "default"}
        machine.configure(
            ".claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": provider.url}, "permissions": permissions}
        )

    def arguments(self, prompt):
        return ["-p", prompt]

    def shell(self, command):
        return Use("Bash", {"command": command})

    def unfold(self, id, **more):
        return Use("mcp__infold__unfold", {"id": id, **more})

    def read(self, path):
        return Use("Read", {"file_path": str(path)})

    def edit(self, path, old, new):
        return Use("Edit", {"file_path": str(path), "old_string": old, "new_string": new})


class ClaudeByHook(Claude):
    options = ("--via", "hook")


class Codex(Client):
    """The default model, whose tools nest in one JavaScript tool. Checkpoint mode turns it to HTTP."""

    name = "codex"
    config = ""

    def set_up(self, machine, provider):
        machine.env["CODEX_API_KEY"] = KEY
        machine.configure(
            ".codex/config.toml",
            f'# Mine.\nopenai_base_url = "{provider.url}/v1"\nsandbox_mode = "danger-full-access"\n'
            f"check_for_update_on_startup = false\n{self.config.format(url=provider.url)}\n"
            f"[analytics]\nenabled = false\n[features]\nplugins = false\n"
            f'[projects."{machine.project}"]\ntrust_level = "trusted"\n',
        )

    def arguments(self, prompt):
        return ["exec", prompt]

    def resume(self, advice, prompt):
        return [*advice, prompt]

    def shell(self, command):
        return Use("exec", f"text((await tools.exec_command({{cmd: {json.dumps(command)}}})).output)")

    def unfold(self, id, **more):
        return Use("exec", f"text((await tools.mcp__infold__unfold({json.dumps({'id': id, **more})})).content[0].text)")

    def read(self, path):
        return self.shell(f"cat {path.name}")

    def edit(self, path, old, new):
        return Use("exec", f"text(await tools.apply_patch({json.dumps(patch(path, old, new))}))")


class CodexByWebSocket(Codex):
    options = ("--mode", "auto")


class CodexWithOwnProvider(Codex):
    """A model with top-level tools, behind a gateway that the user has configured."""

    config = (
        'model = "gpt-5.5"\nmodel_provider = "corp"\n[model_providers.corp]\nname = "Corp"\n'
        'base_url = "{url}/gateway/v1"\nenv_key = "CODEX_API_KEY"\nwire_api = "responses"'
    )

    def shell(self, command):
        return Use("exec_command", {"cmd": command})

    def unfold(self, id, **more):
        return Use("unfold", {"id": id, **more}, namespace="mcp__infold")

    def edit(self, path, old, new):
        return Use("apply_patch", patch(path, old, new))


class Gemini(Client):
    name = "gemini"
    flags = ("--skip-trust", "--yolo", "--model", "gemini-3.1-pro-preview")
    # One tool's definition lists the skills, and can differ between two runs. The cache would then be cold.
    skills = False

    def set_up(self, machine, provider):
        machine.env |= {"GEMINI_API_KEY": KEY, "INFOLD_GEMINI_UPSTREAM": provider.url}
        quiet = {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}
        skills = {"skills": {"enabled": self.skills}}
        machine.configure(".gemini/settings.json", "// Mine.\n" + json.dumps(quiet | skills))

    def add_tool(self, machine):
        advice = re.search(r"To add it: (.*)", machine.wrap(self.name, "--", "--version").stderr)[1]
        machine.run(*shlex.split(advice))
        machine.settings = {path: path.read_bytes() for path in machine.settings}

    def arguments(self, prompt):
        return [*self.flags, "-p", prompt]

    def shell(self, command):
        return Use("run_shell_command", {"command": command})

    def unfold(self, id, **more):
        return Use("mcp_infold_unfold", {"id": id, **more})

    def read(self, path):
        return Use("read_file", {"file_path": str(path)})

    def edit(self, path, old, new):
        return Use("replace", {"file_path": str(path), "instruction": "Mend it.", "old_string": old, "new_string": new})


class GeminiWithSkills(Gemini):
    skills = True


class OpenCode(Client):
    name = "opencode"
    model = "anthropic/claude-sonnet-5-5"

    def set_up(self, machine, provider):
        machine.env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": f"{provider.url}/v1"}
        machine.env |= {"OPENAI_API_KEY": KEY, "INFOLD_OPENAI_UPSTREAM": provider.url}
        options = {"baseURL": f"{provider.url}/local/v1", "apiKey": KEY}
        config = {
            "$schema": "https://opencode.ai/config.json",
            "model": self.model,
            "disabled_providers": ["opencode"],
            "permission": {"*": "ask", "bash": "allow", "read": "allow", "edit": "allow"},
            "provider": {"local": {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"qwen": {}}}},
        }
        machine.configure(".config/opencode/opencode.jsonc", "// Mine.\n" + json.dumps(config))

    def arguments(self, prompt):
        return ["run", prompt]

    def resume(self, advice, prompt):
        return [*advice, prompt]

    def shell(self, command):
        return Use("bash", {"command": command, "description": "Run it"})

    def unfold(self, id, **more):
        return Use("infold_unfold", {"id": id, **more})

    def read(self, path):
        return Use("read", {"filePath": str(path)})

    def edit(self, path, old, new):
        return Use("edit", {"filePath": str(path), "oldString": old, "newString": new})


class OpenCodeByChat(OpenCode):
    model = "local/qwen"


class OpenCodeByResponses(OpenCode):
    model = "openai/gpt-5.5"

    def edit(self, path, old, new):
        return Use("apply_patch", {"patchText": patch(path, old, new)})


def patch(path, old, new):
    lines = [f"-{line}" for line in old.split("\n")] + [f"+{line}" for line in new.split("\n")]
    return "\n".join(["*** Begin Patch", f"*** Update File: {path.name}", "@@", *lines, "*** End Patch"])
