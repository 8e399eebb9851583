"""`infold wrap` as a process, around stand-ins for agents."""

import asyncio
import os
import select
import signal
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

import aiohttp
import pytest
from aiohttp import web
from clients.scripted import serving
from support import ledgers
from support.billed import listing, request
from support.dialects import MESSAGES
from support.loopback import infold, providing, proxying

from infold import settings, tokens
from infold.agents import hook
from infold.agents.catalogue import ANY_COMMAND
from infold.agents.summary import Summary
from infold.agents.wrap import prepared, wrap
from infold.errors import InfoldError
from infold.store import open_store
from infold.wire.model import Usage

WRAP = [sys.executable, "-m", "infold", "wrap"]
ASKS = """
from urllib.request import Request, urlopen
user = json.dumps({"session_id": "abc-123"})
body = {"model": "claude-sonnet-4-5", "metadata": {"user_id": user}, "messages": [{"role": "user", "content": "Hi"}]}
urlopen(Request(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", json.dumps(body).encode())).read()
"""


@contextmanager
def wrapping(*arguments, **more):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*WRAP, *arguments], text=True, start_new_session=True, **pipes, **more) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_arguments_streams_and_exit_code_are_the_commands_own(fake):
    fake("tool", "print(sys.argv[1:], input()); sys.exit(7)")
    with wrapping("--mode", "append", "--", "tool", "--mode", "a b", "--", "--help") as process:
        out, err = process.communicate("typed\n")
    assert (process.returncode, out) == (7, "['--mode', 'a b', '--', '--help'] typed\n")
    assert "No request arrived" in err
    assert "does not read ANTHROPIC_BASE_URL" in err


def test_the_command_that_resumes_repeats_infolds_options(fake):
    fake("claude", ASKS)
    flags = ["--manage-cache", "--holdout", "0.1", "--keep-warm-cap", "5"]
    with serving() as upstream:
        said = infold("wrap", "claude", *flags, "--upstream", upstream.url, "-p").stderr.decode()
    assert said.endswith(f"infold wrap claude {' '.join(flags)} --upstream {upstream.url} -- --resume abc-123\n")


def test_signals_reach_the_agent_and_its_death_is_reported_as_it_was(fake):
    fake("tool", "signal.signal(signal.SIGINT, lambda *_: os.write(1, b'int\\n')); os.write(1, b'up\\n'); input()")
    with wrapping("tool", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        assert process.stdout.readline() == "up\n"
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "int\n"
        process.terminate()
        assert process.wait() == -signal.SIGTERM


def test_on_a_terminal_ctrl_c_arrives_once_and_a_suspended_agent_gives_the_shell_back(fake):
    import fcntl
    import pty
    import termios

    fake(
        "tool",
        "signal.signal(signal.SIGINT, lambda *_: os.write(1, b'<int>')); os.write(1, b'<up>'); input()\n"
        "os.kill(os.getpid(), signal.SIGSTOP); print(f'<tty {os.isatty(0)} {os.isatty(1)}>')",
    )
    ours, theirs = pty.openpty()
    screen = b""

    def wait_for(text):
        nonlocal screen
        while text not in screen:
            assert select.select([ours], [], [], 120)[0], screen
            screen += os.read(ours, 4096)

    terminal = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen(
        [*WRAP, "tool"], **terminal, start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    )
    try:
        wait_for(b"<up>")
        os.write(ours, b"\x03")
        wait_for(b"<int>")
        os.write(ours, b"\n")
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        process.send_signal(signal.SIGCONT)
        wait_for(b"<tty True True>")
        wait_for(b"or drops them")
        assert (process.wait(), screen.count(b"<int>")) == (0, 1)
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)


def test_a_kill_leaves_the_users_files_as_they_were(fake, home):
    def files():
        paths = [*home.parent.rglob("*"), *(home.parent.parent / "project").rglob("*")]
        return {path: path.read_bytes() for path in paths if path.is_file() and home not in path.parents}

    (home.parent / ".claude").mkdir()
    (home.parent / ".claude/settings.json").write_text('{"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}}')
    fake("claude", "print('up', flush=True); input()")
    before = files()
    with wrapping("claude") as process:
        assert process.stdout.readline() == "up\n"
        process.kill()
    assert files() == before


async def test_an_existing_base_url_is_the_upstream_and_the_summary_says_how_to_resume(
    fake, provider, monkeypatch, capsys
):
    fake("claude", ASKS)
    async with providing() as default:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{provider.url}/team/v1")
        chosen = settings.load(upstream=default.url, anthropic_upstream=default.url)
        assert await wrap(["claude"], chosen, flags=["--mode", "append"]) == 0
    assert ([request.target for request in provider.received], default.received) == (["/team/v1/v1/messages"], [])
    said = capsys.readouterr().err
    assert "1 request, folded 0 results" in said
    assert said.endswith("Resume with: infold wrap claude --mode append -- --resume abc-123\n")
    assert [row.project for row in open_store(chosen).rows()] == ["project"]


@pytest.mark.parametrize(
    ("model", "says"),
    [
        ("claude-sonnet-4-5", "loss: $0.0600 at list prices, 200.0% of the $0.0300 bill without infold"),
        ("home-made", "loss: 200.0% of"),
    ],
)
async def test_the_saving_is_net_of_the_runs_own_keep_warm_calls(fake, provider, capsys, model, says):
    chosen, answered = settings.load(upstream=provider.url, keep_warm=True), []

    async def answer(request):
        if answered:  # By the second request, the first is in the ledger, or soon will be.
            with closing(open_store(chosen)) as store:
                while not (rows := list(store.rows())):
                    await asyncio.sleep(0.01)
                call = {"purpose": "keep-warm", "model": model, "baseline": Usage()}
                store.record([], [ledgers.row(1, conversation=rows[0].conversation, **call), ledgers.row(2, **call)])
        answered.append(request)
        return web.json_response({"type": "message", "usage": {"input_tokens": 5000, "output_tokens": 0}})

    provider.handler = answer
    fake("claude", ASKS.replace("claude-sonnet-4-5", model) * 2)
    assert await wrap(["claude"], chosen) == 0
    assert says in capsys.readouterr().err


def last_line_of_summary(*rows):
    summary = Summary()
    summary.heard = True
    summary.add_rows(list(rows))
    return summary.lines()[-1]


def test_a_loss_of_under_a_cent_is_not_rounded_to_nothing():
    line = last_line_of_summary(ledgers.row(usage=Usage(input=10_600), baseline=Usage(input=10_000)))
    assert line == "Estimated net loss: $0.0018 at list prices, 6.0% of the $0.0300 bill without infold."


def test_a_loss_at_an_unknown_price_does_not_turn_saved_dollars_into_lost_ones():
    unpriced = ledgers.row(1, model="home-made", usage=Usage(input=90_000))
    assert last_line_of_summary(ledgers.row(), unpriced) == (
        "Estimated net saving: $0.0300 at list prices, 33.3% of the $0.0900 bill without infold. "
        "That leaves out 1 request of unknown price."
    )


async def test_each_run_has_listeners_of_its_own(fake, provider):
    def run(upstream):
        return prepared(ANY_COMMAND, "tool", [], settings.load(upstream=upstream.url), Summary())

    async with providing() as other, aiohttp.ClientSession() as client, run(provider) as lasting:
        async with run(other) as brief:
            await client.get(brief.env["OPENAI_BASE_URL"] + "/brief")
        await client.get(lasting.env["OPENAI_BASE_URL"] + "/lasting")
    assert [[request.target for request in each.received] for each in (other, provider)] == [
        ["/v1/brief"],
        ["/v1/lasting"],
    ]


async def test_the_settings_of_a_shared_proxy_neither_open_nor_lock_a_runs_own(fake, provider):
    shared = replace(settings.load(upstream=provider.url), host="127.0.0.2", tokens=(("team", "x" * 32),))
    async with prepared(ANY_COMMAND, "tool", [], shared, Summary()) as launch, aiohttp.ClientSession() as client:
        assert launch.env["OPENAI_BASE_URL"].startswith("http://127.0.0.1:")
        assert (await client.get(launch.env["OPENAI_BASE_URL"] + "/models")).status == 200


async def test_a_fault_is_told_after_the_agent_has_ended(fake, provider, home, capfd):
    home.write_text("a file where the state folder should be")
    fake("claude", ASKS + "print('the agent ends', file=sys.stderr)")
    assert await wrap(["claude"], settings.Settings(home=home, upstream=provider.url)) == 0
    first, _, rest = capfd.readouterr().err.partition("\n")
    assert (first, len(provider.received)) == ("the agent ends", 1)
    assert "cannot use the store" in rest


@pytest.mark.parametrize(
    ("command", "by_hook", "url", "says"),
    [
        ("gemini", False, "", "npm install -g @google/gemini-cli"),
        ("cluade", False, "", "known agents are claude"),
        ("claude --continue", False, "", "Leave out the quotes"),
        (__file__, False, "", "name its interpreter"),
        ("tool", True, "", "only with claude"),
        ("tool", False, "gateway.example/secret", "^OPENAI_BASE_URL is not a valid http"),
        ("tool", False, "http://gateway.example:secret", "not a valid http"),
    ],
)
async def test_mistakes_are_named_before_anything_runs(fake, monkeypatch, command, by_hook, url, says):
    fake("tool", "raise SystemExit('it ran')")
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    with pytest.raises(InfoldError, match=says) as raised:
        await wrap([command], settings.load(), by_hook)
    assert "secret" not in str(raised.value)


async def test_the_hook_answers_only_with_views_and_only_on_its_secret_path(provider):
    log = "\n".join(f"2026-01-01 12:00:{n % 60:02} INFO served request {n}" for n in range(400)) + "\ud83d"
    told = {"tool": "Bash", "input": {"command": "serve"}, "texts": [log, "short"], "can_unfold": True}
    chosen = settings.load(port=0, upstream=provider.url)
    async with hook.listening(chosen, Summary(), chosen.home) as url, aiohttp.ClientSession() as client:
        answer = await (await client.post(url, json=told)).json()
        edited = await (await client.post(url, json=told | {"input": {"command": "cat serve.py"}})).json()
        refused = await asyncio.gather(client.post(url[:-1], json=told), client.post(url, json={"texts": 1}))
    assert list(answer) == ["views"]
    assert (len(answer["views"][0]) < len(log) / 3, answer["views"][1]) == (True, "short")
    assert edited["views"] == told["texts"]
    assert ([each.status for each in refused], provider.received) == ([404, 400], [])


async def test_the_unfold_tool_gets_the_tenant_of_a_settings_file_that_moves_the_home(fake, tmp_path, monkeypatch):
    monkeypatch.delenv("INFOLD_HOME")
    (file := settings.config_file()).parent.mkdir(parents=True)
    file.write_text(f"home = '{tmp_path / 'moved'}'\ntenant = 'ann'")
    async with prepared(ANY_COMMAND, "tool", [], settings.load(), Summary()) as launch:
        for name, value in launch.env.items():
            monkeypatch.setenv(name, value)
    assert (settings.load().home, settings.load().tenant) == (tmp_path / "moved", "ann")


def test_an_option_that_a_hook_cannot_honour_is_refused(fake):
    done = infold("wrap", "claude", "--via", "hook", "--record", "recorded")
    assert (done.returncode, done.stderr) == (2, b"infold: --record needs the proxy, so it cannot go with --via hook\n")


async def test_a_resumed_run_counts_each_result_that_went_out_folded_once(fake, provider):
    first, twice = listing(1), replace(listing(2), id="call_0")
    results = [first, twice, twice, "ok"]

    async def run(*counts):
        summary, chosen = Summary(), settings.load(upstream=provider.url, mode="append")
        async with prepared(ANY_COMMAND, "tool", [], chosen, summary) as launch, aiohttp.ClientSession() as client:
            for count in counts:
                url = launch.env["ANTHROPIC_BASE_URL"] + "/v1/messages"
                await (await client.post(url, json=request(*results[:count]))).read()
        return summary.lines()[0]

    began, resumed = await run(1, 2, 3), await run(4, 4)
    views = [block[key] for block, key in MESSAGES.holders(provider.received[-1].json)[:3]]
    before = sum(tokens.count(each.result) for each in results[:3])
    folded = f"folded 3 results from {before:,} to {sum(map(tokens.count, views)):,} tokens."
    assert (began, resumed) == (f"3 requests, {folded}", "2 requests, folded 0 results, kept 3 earlier views.")


def test_checkpoints_are_the_default_for_agents_unless_the_user_has_set_a_mode(home, monkeypatch):
    assert (settings.for_agents().mode, settings.load().mode) == ("checkpoint", "auto")
    home.mkdir()
    (home / "config.toml").write_text('mode = "auto"')
    assert settings.for_agents().mode == "auto"
    monkeypatch.setenv("INFOLD_MODE", "append")
    assert settings.for_agents().mode == "append"
    assert settings.for_agents(mode="lossless").mode == "lossless"


@pytest.mark.parametrize(
    ("mode", "originator", "is_turned_away"),
    [("checkpoint", "codex_exec", True), ("checkpoint", "my_app", False), ("auto", "codex_exec", False)],
)
async def test_only_codex_is_turned_from_its_websocket_and_only_for_checkpoints(
    provider, mode, originator, is_turned_away
):
    async with proxying(provider, mode=mode) as rig:
        with pytest.raises(aiohttp.WSServerHandshakeError) as refused:  # The stand-in takes no WebSocket either.
            await rig.client.ws_connect(rig.proxy.url + "/v1/responses", headers={"originator": originator})
    assert (refused.value.status == 426) == is_turned_away
    assert (provider.received == []) == is_turned_away
