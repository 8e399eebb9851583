"""The recorder writes what changed, and the probes find exactly what was taken."""

import gzip
import json
import os
import stat

import pytest
from support.dialects import MESSAGES
from support.loopback import infold as run
from support.loopback import proxying

from infold import markers
from infold.measure.probes import probe
from infold.measure.probes.targets import targets_in
from infold.measure.recorder import Recorder

LOG = "\n".join(f"2031-04-02 10:{n // 60:02}:{n % 60:02} INFO sent /srv/out/{n}.csv rows={n + 7}" for n in range(900))
ROWS = json.dumps([{"id": 7, "port": 8080, "usage": {"cpu": 0.5}}, {"id": 8, "port": 7, "usage": {"cpu": 2}}], indent=1)
FIELDS = {"ts", "request_id", "provider", "model", "tokens_before", "tokens_after", "transforms_applied"}


def event(*pairs, before=100, after=40, transforms=("log",)):
    sides = [MESSAGES.request(*side)["messages"] for side in zip(*pairs, strict=True)]
    about = {"tokens_before": before, "tokens_after": after, "transforms_applied": list(transforms)}
    return about | {"original_messages": sides[0], "compressed_messages": sides[1]}


@pytest.fixture
def probed(tmp_path):
    def probed(*events, **options):
        (tmp_path / "events.jsonl").write_text("".join(json.dumps(each) + "\n" for each in events))
        return probe(tmp_path, show=["lost", "recoverable"], **options)

    return probed


def listed(report, outcome="lost"):
    return [found["target"] for found in report["targets"] if found["outcome"] == outcome]


async def test_each_changed_request_is_recorded_and_loses_nothing(provider, dialect, tmp_path):
    folder = tmp_path / "recorded"
    async with proxying(provider, record_dir=folder) as rig:
        await rig.views(dialect, dialect.request("too small to fold"))
        request = json.dumps(dialect.request(LOG), indent=1).encode()
        await rig.views(dialect, request)
        await rig.views(dialect, dialect.request(LOG, "ok"))
        report = probe(folder, rig.proxy.engine.store.original)
    file = folder / f"compression-events-{os.getpid()}.jsonl"
    first, _ = map(json.loads, file.read_text().splitlines())
    assert set(first) == FIELDS | {"original_messages", "compressed_messages"}
    assert first["original_messages"] in json.loads(request).values()
    assert first["compressed_messages"] in provider.received[1].json.values()
    assert first["tokens_after"] < first["tokens_before"]
    if os.name == "posix":
        assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, file)] == [0o700, 0o600]
    numerics = report["dimensions"]["numerics"]
    assert (report["events"], report["store_checked"], numerics["lost"]) == (2, True, 0)
    assert numerics["retained"] + numerics["recoverable"] == 900
    assert numerics["recoverable"] > 800


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
    ids=["marked", "PowerShell", "gzip"],
)
def test_a_recording_is_read_however_it_was_saved(tmp_path, saved):
    line = json.dumps(event(("ERROR no café", "fine")), ensure_ascii=False) + "\r\n"
    (tmp_path / "copy").write_bytes(saved(line * 2))
    report = probe(tmp_path / "copy", show=["lost"])
    assert (report["events"], report["bad_lines"], listed(report)) == (2, 0, ["ERROR no café"])


async def test_a_blank_setting_builds_no_recorder(provider, monkeypatch):
    monkeypatch.setenv("INFOLD_RECORD_DIR", " ")
    async with proxying(provider) as rig:
        assert not any(isinstance(observer, Recorder) for observer in rig.proxy.engine.observers)


@pytest.mark.parametrize("trouble", ["unusable", "full"])
async def test_trouble_gives_one_warning_and_no_recording(provider, tmp_path, caplog, trouble):
    (tmp_path / "file").touch()
    recorder = Recorder(tmp_path / "file" / "sub") if trouble == "unusable" else Recorder(tmp_path / "sub", cap=1000)
    async with proxying(provider, [recorder]) as rig:
        for _ in range(3):
            assert await rig.views(MESSAGES, MESSAGES.request(LOG)) != [LOG]
    assert caplog.text.count("not recording") == 1
    assert not list(tmp_path.rglob("*.jsonl"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            '{"retry_limit": 3, "size": "40"} took=12ms Total: -1.5',
            ["retry_limit: 3", "size: 40", "took: 12", "Total: -1.5"],
        ),
        ("at 12:30:01 on 2031/04/02, and/or 3/4 of 12345678, version: 1.2.3, defaced", []),
        (
            "see src/a.py:12, https://x.test/a?b. C:\\Users\\n.txt",
            ["src/a.py", "https://x.test/a?b", "C:\\Users\\n.txt"],
        ),
        ("at 9fceb02 id 123e4567-e89b-12d3-a456-426614174000", ["9fceb02", "123e4567-e89b-12d3-a456-426614174000"]),
        ("ok\n \x1b[31mERROR\x1b[0m disk\n0 errors\n连接失败", ["ERROR disk", "连接失败"]),
        ('{"error": "quota", "log": "fine\\nfatal: no repo", "errors": []}', ["quota", "fatal: no repo"]),
    ],
)
def test_targets(text, expected):
    assert [str(target) for target in targets_in(text)] == expected


@pytest.mark.parametrize(
    ("original", "view", "lost"),
    [
        (ROWS, json.dumps(json.loads(ROWS), separators=(",", ":")), []),
        (ROWS, "id,port,usage.cpu\n7,8080,0.5\n8,7,2", []),
        (ROWS, "[2]{id:int,port:int,usage.cpu:float}\n7,8080,0.5\n8,7,2", []),
        (ROWS, "| id | port | cpu |\n|--|--|--|\n| 7 | 8080 | 0.5 |\n| 8 | 7 | 2 |", []),
        (ROWS, "id\tport\tcpu\n7\t8080\t0.5", ["id: 8", "port: 7", "cpu: 2"]),
        (ROWS, "id,port,cpu\n8080,7,0.5\n8,7,2", ["id: 7", "port: 8080"]),
        ("retries: 3\nworkers: 30", "retries: 30\nworkers: 3", ["retries: 3", "workers: 30"]),
        ("retries: 3", "the retries were set\nby 3 people", ["retries: 3"]),
        ("src/a/x.py\nsrc/a/y.py\nsrc/b/z.py", "src/a/: x.py y.py\nsrc/b/: z.py", []),
        ("src/a/x.py\nsrc/b/z.py\nsrc/w.py", "src/\n  a/\n    x.py\n  b/\n    z.py\n  w.py", []),
        ("src/a/x.py\nsrc/b/x.py\nsrc/b/z.py", "src/a/: x.py\nsrc/b/: z.py", ["src/b/x.py"]),
        ("/r/a/x.py\n/r/b/x.py\n/r/y.py", "[all under /r/]\na/: x.py\n./: y.py", ["/r/b/x.py"]),
        ("r/a.py:3:fatal x\nr/b.py:3:fatal x", "[under r/]\na.py\n3:fatal x\nb.py", ["r/b.py:3:fatal x"]),
        ("src/a.py 9fceb02", "src/a.pyc 9fceb021", ["src/a.py", "9fceb02"]),
        ("a.py:3:raise Error(x)\na.py:9:raise Error(y)", "a.py\n3:raise Error(x)", ["a.py:9:raise Error(y)"]),
        ("ERROR job 7 died\nERROR job 8 died\nINFO job 7", "ERROR job 8 died\nINFO job 7", ["ERROR job 7 died"]),
        ("ERROR job 7 died\nERROR job 8 died", "ERROR job 8 died\n7", ["ERROR job 7 died"]),
    ],
)
def test_a_change_of_format_retains_and_damage_is_found_exactly(probed, original, view, lost):
    assert listed(probed(event((original, view)))) == lost


def test_only_a_results_own_marker_makes_it_recoverable(probed):
    marker = markers.gap("a" * 14, 1, 1)
    report = probed(
        event(
            ("a: 1", marker),
            ("b: 2", "gone"),
            ("c: 3\nd: 4", "gone"),
            ("d: 4", "d: 4"),
            (f"e: 5\n{marker}", marker),
            ("f: 6", "[9 lines compressed to 0. Retrieve more: hash=0123456789abcdef01234567]"),
        )
    )
    assert listed(report) == ["b: 2", "c: 3", "e: 5"]
    assert listed(report, "recoverable") == ["a: 1", "f: 6"]


def test_a_marker_must_really_yield_the_target_where_the_store_is_at_hand(probed):
    pairs = [
        (text, markers.gap(letter * 14, 1, 1)) for letter, text in zip("abc", ["a: 1", "b: 2", "c: 3"], strict=True)
    ]
    assert listed(probed(event(*pairs), recall={"a" * 14: "a: 1", "b" * 14: "b: 9"}.get)) == ["b: 2", "c: 3"]
    elsewhere = probed(event(*pairs), recall={}.get)
    assert (listed(elsewhere), elsewhere["store_checked"]) == ([], False)
    assert len(listed(probed(event(*pairs), recall={}.get, trust_store=True))) == 3


def test_a_result_counts_once_at_its_worst_and_in_one_band_and_folder(probed):
    first, aged, other = ("a: 1\nb: 2", "a:1 b:2"), ("a: 1\nb: 2", "a:1"), ("c: 3", "c = 3 (padded)")
    report = probed(
        event(first),
        event(first, other, after=101, transforms=["log", "pad"]),
        event(aged, other, after=10, transforms=["outline", "pad"]),
        event(aged, other, after=10, transforms=["outline", "pad"]),
    )
    assert report["dimensions"]["numerics"] == {"retained": 2, "recoverable": 0, "lost": 1}
    for groups, names in ((report["by_ratio"], ["0-25%", "inflated"]), (report["by_folder"], ["outline", "pad"])):
        assert list(groups) == names
        assert [list(group["numerics"].values()) for group in groups.values()] == [[1, 0, 1], [1, 0, 0]]


def test_a_dropped_message_loses_only_its_own_result(probed):
    recorded = event(("a: 1", "a: 1"), ("b: 2", "b: 2"))
    del recorded["compressed_messages"][1:3]
    assert listed(probed(recorded)) == ["a: 1"]


def test_the_command_skips_bad_lines_and_can_fail_a_build(tmp_path):
    folder = tmp_path / "recorded"
    folder.mkdir()
    assert run("probe", folder, "--fail-on-lost").returncode == 2
    good = json.dumps(event(("port: 80", "gone"))).encode()
    bad = [good[:-40], b"\xff\xfe", b"[1]", b'{"original_messages": 3, "compressed_messages": []}', b"{}"]
    (folder / "compression-events-1.jsonl").write_bytes(b"\r\n".join([*bad, b"", good]))
    done = run("probe", folder, "--json", "--no-check-store")
    report = json.loads(done.stdout)
    assert (done.returncode, report["events"], report["bad_lines"]) == (0, 1, 5)
    done = run("probe", folder, "--fail-on-lost", "--show", "lost")
    assert done.returncode == 1
    assert b"port: 80" in done.stdout


@pytest.mark.parametrize(
    ("original", "view", "lost"),
    [
        ("db.port=1\nweb.port=2", "db.port=2\nweb.port=1", ["db.port: 1", "web.port: 2"]),
        ('{"max size": 5, "min size": 7}', '{"min size": 5, "max size": 7}', ["max size: 5", "min size: 7"]),
        ('{"max size": 5, "db": {"port": 1}}', "max size 5\ndb.port=1", []),
        ("https://x.io/a", "https://x.io/a/b", ["https://x.io/a"]),
        ("/home/jörg/über.txt", "/home/jörg/öfter.txt", ["/home/jörg/über.txt"]),
    ],
)
def test_a_look_alike_does_not_stand_in_for_a_target(probed, original, view, lost):
    assert listed(probed(event((original, view)))) == lost
