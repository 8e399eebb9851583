"""The drivers of the agents that only `infold wrap` supports. See drivers.py."""

import json
import re

from clients.dialects import Use
from clients.drivers import KEY, Client


class Copilot(Client):
    name = "copilot"

    def set_up(self, machine, provider):
        machine.env |= {"COPILOT_PROVIDER_BASE_URL": f"{provider.url}/v1", "COPILOT_PROVIDER_API_KEY": KEY}
        machine.env |= {"COPILOT_MODEL": "qwen", "COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false"}

    def arguments(self, prompt):
        return ["--allow-tool=shell", "--allow-tool=write", "-p", prompt]

    def shell(self, command):
        return Use("bash", {"command": command, "description": "Run it"})

    def unfold(self, id, **more):
        return Use("infold-unfold", {"id": id, **more})

    def read(self, path):
        return Use("view", {"path": str(path)})

    def edit(self, path, old, new):
        return Use("edit", {"path": str(path), "old_str": old, "new_str": new})


class Pi(Client):
    name = "pi"

    def set_up(self, machine, provider):
        machine.env |= {"ANTHROPIC_API_KEY": KEY, "PI_OFFLINE": "1"}
        machine.configure(".pi/agent/models.json", {"providers": {"anthropic": {"baseUrl": provider.url}}})

    def arguments(self, prompt):
        return ["--model", "anthropic/claude-sonnet-5-5", "-p", prompt]

    def shell(self, command):
        return Use("bash", {"command": command})

    def unfold(self, id, **more):
        return Use("mcp__infold__unfold", {"id": id, **more})

    def read(self, path):
        return Use("read", {"path": str(path)})

    def edit(self, path, old, new):
        return Use("edit", {"path": str(path), "edits": [{"oldText": old, "newText": new}]})


class Qwen(Client):
    name = "qwen"
    rewrites = 2

    def set_up(self, machine, provider):
        machine.env |= {"OPENAI_BASE_URL": f"{provider.url}/v1", "OPENAI_API_KEY": KEY, "OPENAI_MODEL": "qwen"}
        machine.env["QWEN_USAGE_STATISTICS_ENABLED"] = "0"

    def arguments(self, prompt):
        return ["--approval-mode=auto-edit", "--allowed-tools=run_shell_command", "-p", prompt]

    def shell(self, command):
        # Qwen Code loses the output of a command that ends before it has begun to read.
        return Use("run_shell_command", {"command": f"{command}; sleep 1", "is_background": False})

    def unfold(self, id, **more):
        return Use("mcp__infold__unfold", {"id": id, **more})

    def read(self, path):
        return Use("read_file", {"file_path": str(path)})

    def edit(self, path, old, new):
        return Use("edit", {"file_path": str(path), "old_string": old, "new_string": new})


class Kimi(Client):
    name = "kimi"

    def set_up(self, machine, provider):
        machine.env |= {"KIMI_MODEL_NAME": "kimi", "KIMI_MODEL_BASE_URL": f"{provider.url}/v1"}
        machine.env |= {"KIMI_MODEL_API_KEY": KEY, "KIMI_DISABLE_TELEMETRY": "1"}
        machine.env["KIMI_MODEL_CAPABILITIES"] = "thinking"  # With images, its own tool list changes on resuming.

    def add_tool(self, machine):
        path, entry = re.search(r"Put this in (.*?): (.*)", machine.wrap(self.name, "--", "--version").stderr).groups()
        machine.configure(path, entry)

    def arguments(self, prompt):
        return ["-p", prompt]

    def shell(self, command):
        return Use("Bash", {"command": command})

    def unfold(self, id, **more):
        return Use("mcp__infold__unfold", {"id": id, **more})

    def read(self, path):
        return Use("Read", {"path": str(path)})

    def edit(self, path, old, new):
        return Use("Edit", {"path": str(path), "old_string": old, "new_string": new})


class Continue(Client):
    name = "cn"

    def set_up(self, machine, provider):
        machine.env["CONTINUE_METRICS_ENABLED"] = "0"
        machine.configure(
            ".continue/config.yaml",
            "# Mine.\nname: Mine\nversion: 1.0.0\nschema: v1\nmodels:\n  - name: Local\n    provider: openai\n"
            f"    model: gpt-4.1\n    apiKey: {KEY}\n    apiBase: {provider.url}/v1\n",
        )

    def arguments(self, prompt):
        return ["--allow", "Bash", "--allow", "MultiEdit", "-p", prompt]

    def shell(self, command):
        return Use("Bash", {"command": command})

    def unfold(self, id, **more):
        return Use("unfold", {"id": id, **more})

    def text_of(self, unfolded):
        return json.loads(unfolded)[0]["text"]

    def read(self, path):
        return Use("Read", {"filepath": str(path)})

    def edit(self, path, old, new):
        return Use("MultiEdit", {"file_path": str(path), "edits": [{"old_string": old, "new_string": new}]})


class Goose(Client):
    name = "goose"
    settings = "GOOSE_PROVIDER: anthropic\nGOOSE_MODEL: claude-sonnet-5-5\nANTHROPIC_HOST: {url}\n"

    def set_up(self, machine, provider):
        machine.env |= {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY, "GOOSE_DISABLE_KEYRING": "1"}
        machine.env["GOOSE_TELEMETRY_OFF"] = "1"
        machine.configure(".config/goose/config.yaml", self.settings.format(url=provider.url))

    def arguments(self, prompt):
        return ["run", "--text", prompt]

    def resume(self, advice, prompt):
        return [*advice, "--text", prompt]

    def shell(self, command):
        return Use("shell", {"command": command})

    def unfold(self, id, **more):
        return Use("infold__unfold", {"id": id, **more})

    def read(self, path):
        return self.shell(f"cat {path.name}")

    def edit(self, path, old, new):
        return Use("edit", {"path": str(path), "before": old, "after": new})


class GooseByChat(Goose):
    settings = "GOOSE_PROVIDER: openai\nGOOSE_MODEL: qwen\nOPENAI_BASE_URL: {url}/gateway/v1\n"
