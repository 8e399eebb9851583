import asyncio
import os
import socket
import subprocess
import sys
from contextlib import closing

import pytest
from support.billed import Desk, listing
from support.loopback import infold
from support.samples import rows
from support.sessions import Session

from infold import markers, settings
from infold.cli import purge
from infold.errors import InfoldError, SettingError
from infold.measure.trials.journal import Journal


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
    assert b"Deleted 1 original and 0 pins." in infold("purge", "--yes").stdout
    gone = infold("unfold", id)
    assert (gone.returncode, gone.stdout) == (2, b"") and f"{id} is not in the store".encode() in gone.stderr


def test_purge_with_no_standard_input_says_how_to_go_on(monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    with pytest.raises(InfoldError, match=r"nothing was deleted.+Pass --yes"):
        purge.command()


def test_purge_deletes_the_results_of_trials_but_not_of_one_that_is_under_way(home):
    old, recent, running = (home / "trials" / name for name in ("old", "recent", "running"))
    for folder in (old, recent):
        Journal(folder).close()
        (folder / "runs").mkdir()
        (folder / "runs" / "seen.json").write_text("a secret")
    for path in (old, *old.iterdir()):
        os.utime(path, (0, 0))
    assert b"the results of 2 trials" in infold("purge").stderr
    assert infold("purge", "--yes", "--tenant", "ann").returncode == 0 and old.exists()
    assert b"Deleted the results of 1 trial." in infold("purge", "--yes", "--older-than", "7").stdout
    assert (old.exists(), recent.exists()) == (False, True)
    with closing(Journal(running)):
        assert b"`infold eval` is at work" in infold("purge", "--yes").stderr
    assert list((home / "trials").iterdir()) == [running]


def test_a_bad_start_is_one_line_that_names_the_setting():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = infold("proxy", "--port", taken.getsockname()[1], "--upstream", "http://127.0.0.1:1")
    bad = infold("proxy", "--upstream", "http://127.0.0.1:1", env={"INFOLD_MODE": "fast"})
    assert bad.stderr.strip() == b"infold: INFOLD_MODE: expected lossless, append, auto or checkpoint, not 'fast'"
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
        ("prot = 1", "no setting 'prot'. Did you mean 'port'"),
        ("[proxy]", "no setting 'proxy'. The settings are home, "),
        ('upstream = "http://user:secret/"', "upstream in .*https://$"),
        ("port = 1.5", "port in .*whole number"),
        ("holdout = nan", "holdout in .*from 0 to 1"),
        ('upstream = "user:secret@host"', "upstream in .*https://$"),
        ("keep_warm = True", "line 1.* and true, with straight quotes$"),
        ('record_dir = "C:\\Users"', r"line 1.*'C:\\a\\path'"),
        ("\n# café", "line 2 is not UTF-8"),
        ("[prices.a]\ndiscount = 20", "from 0 to 1$"),
        ('[prices.a]\nmode = "append"', "Move it above the first"),
        ("port =", "cannot read the settings file .*line 1"),
    ],
)
def test_a_bad_settings_file_names_the_cause(home, line, said):
    home.mkdir()
    (home / "config.toml").write_text(line + "\n", "cp1252")
    with pytest.raises(SettingError, match=said):
        settings.load()


def test_a_blank_flag_does_not_hide_a_variable(monkeypatch):
    monkeypatch.setenv("INFOLD_UPSTREAM", "http://127.0.0.1:1")
    assert settings.load(upstream=" ").upstream == "http://127.0.0.1:1"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_fold_reads_what_powershell_writes(encoding):
    view = infold("fold", stdin=f"\ufeff{rows()}".encode(encoding)).stdout.decode()
    assert markers.ids_in(view) and markers.id_of(rows()) in view and "error" in view


def test_an_empty_answer_says_why(tmp_path):
    [id] = markers.ids_in(infold("fold", stdin=rows().encode()).stdout.decode())
    unmatched = infold("unfold", id, "--query", "zebra")
    assert (unmatched.stdout, unmatched.stderr.splitlines()[0]) == (b"", b"infold: nothing matches 'zebra'")
    Desk(project="shop").play([listing(1)])
    assert b"projects are: shop" in infold("stats", "--project", "shpo").stderr
    (file := tmp_path / "notes.txt").write_text("Not a recording\n")
    probed = infold("probe", file)
    assert probed.returncode == 2 and b"no recorded request, only 1 other line." in probed.stderr


def test_replay_leaves_out_old_files_of_a_folder_only_when_asked(tmp_path):
    os.utime(Session().done().write(tmp_path / "past/old.jsonl"), (1e9, 1e9))
    Session().bash("ls").done().write(tmp_path / "past/new.jsonl")
    replay = ("replay", tmp_path / "past", "--scenario", "auto")
    assert b"Files read: 2." in infold(*replay).stdout
    assert b"Files read: 1." in infold(*replay, "--days", 7).stdout


@pytest.mark.parametrize("flags", [[], ["--lossless"]])
def test_fold_with_no_usable_store_prints_the_text_whole_and_says_why_once(home, flags):
    home.write_text("a file where the state folder should be")
    done = infold("fold", *flags, stdin=rows().encode())
    [said] = done.stderr.decode().splitlines()
    assert (done.returncode, done.stdout) == (0, rows().encode())
    assert said.startswith("infold: fault in the store, so nothing new is folded until it works: ")
    assert said.endswith(f"{home} is a file, not a folder")


def test_unfold_takes_sql_and_says_how_many_matched():
    original = "".join(f'{{"n": {n}, "path": "/items/{n}"}}\n' for n in range(900))
    [id] = markers.ids_in(infold("fold", stdin=original.encode()).stdout.decode())
    asked = infold("unfold", id, "--query", "select max(n) from rows where n < 70")
    assert asked.stdout.splitlines() == [b"max(n)", b"69"]
    assert b"70 of 900 records" in asked.stderr
    refused = infold("unfold", id, "--query", "m>1")
    assert refused.returncode and b"n, path" in refused.stderr
