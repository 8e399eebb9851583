import asyncio
import socket
import subprocess
import sys

import pytest
import typer
from support.loopback import infold
from support.samples import rows

from infold import cli, markers, settings
from infold.errors import SettingError


def test_fold_then_unfold_gives_the_same_bytes_whatever_they_are():
    original = b"\xef\xbb\xbf" + rows().replace("\n", "\r\n").encode().replace(b"error", b"error \xff\xfe")
    folded = infold("fold", "--explain", stdin=original)
    [id] = markers.ids_in(folded.stdout.decode(errors="replace"))
    assert len(folded.stdout) < len(original) / 8 and b"json" in folded.stderr
    assert infold("unfold", id).stdout == original
    assert infold("unfold", id, "--lines", "2-2").stdout == b"  {\r\n"


def test_purge_warns_and_deletes_only_when_told():
    [id] = markers.ids_in(infold("fold", stdin=rows().encode()).stdout.decode())
    unasked = infold("purge")
    assert unasked.returncode == 2 and b"still in use" in unasked.stderr and infold("unfold", id).returncode == 0
    assert b"Deleted 1 originals" in infold("purge", "--yes").stdout
    gone = infold("unfold", id)
    assert (gone.returncode, gone.stdout) == (2, b"") and b"Do not retry" in gone.stderr


def test_a_bad_start_is_one_line_that_names_the_setting():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = infold("proxy", "--port", taken.getsockname()[1], "--upstream", "http://127.0.0.1:1")
    bad = infold("proxy", "--upstream", "http://127.0.0.1:1", env={"INFOLD_MODE": "fast"})
    assert bad.stderr.strip() == b"infold: INFOLD_MODE: expected lossless, append or auto, not 'fast'"
    assert busy.stderr.startswith(b"infold: --port: cannot listen") and busy.stderr.count(b"\n") == 1
    assert bad.returncode == busy.returncode == 2


async def test_the_demo_runs_behind_a_companys_proxy_and_into_a_windows_pipe(provider):
    env = {"http_proxy": provider.url, "no_proxy": "", "NO_PROXY": "", "PYTHONIOENCODING": "cp1252"}
    done = await asyncio.to_thread(infold, "demo", env=env)
    assert (done.returncode, provider.received) == (0, []), done.stderr


def test_a_variable_from_kubernetes_and_a_tilde_of_no_user_do_not_stop_a_start(monkeypatch):
    monkeypatch.setenv("INFOLD_PORT", "tcp://127.0.0.1:9000")
    assert (settings.load().port, settings.load(port="1").port) == (8377, 1)
    assert settings.load(record_dir="~no-such-user/recorded").record_dir.name == "recorded"


def test_help_loads_nothing_heavy():
    script = "import sys, infold.cli as c; c.build(); print({'aiohttp', 'mcp', 'toktok', 'msgspec'} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "set()\n"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_beat_variables_and_variables_beat_the_file(home, monkeypatch, encoding):
    home.mkdir()
    (home / "config.toml").write_text(
        'port = 1\nmode = "append"\nexclude_tools = ["a", "b"]\nproject = "é"\n', encoding
    )
    for name, value in {"PORT": "2", "MODE": "lossless", "PROJECT": " "}.items():
        monkeypatch.setenv(f"INFOLD_{name}", value)
    chosen = settings.load(port="3", mode=None)
    assert (chosen.port, chosen.mode, chosen.exclude_tools, chosen.project) == (3, "lossless", ("a", "b"), "é")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("prot = 1", "no setting 'prot'"),
        ("port = 1.5", "port in .*whole number"),
        ("holdout = nan", "holdout in .*from 0 to 1"),
        ('upstream = "user:secret@host"', "upstream in .*https://$"),
        ("port =", "cannot read the settings file .*line 1"),
    ],
)
def test_a_bad_settings_file_names_the_cause(home, line, said):
    home.mkdir()
    (home / "config.toml").write_text(line + "\n")
    with pytest.raises(SettingError, match=said):
        settings.load()


def test_a_flag_takes_the_same_kind_of_value_on_every_command():
    kinds = {}
    for command in typer.main.get_command(cli.build()).commands.values():
        for option in (each for each in command.params if each.param_type_name == "option"):
            assert kinds.setdefault(option.opts[0], option.is_flag) == option.is_flag, option.opts
            assert option.is_flag or option.metavar or option.name in ("form", "show"), (
                option.opts
            )  # Those list theirs.
