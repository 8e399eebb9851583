"""What holds for every line folder: lossless views decode, unusual lines stay, and bad input changes nothing."""

import contextlib
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.line_outputs import ID, SAMPLES, brief, lines, section, views

import infold
from infold import tokens
from infold.folders import router
from infold.folders.kinds import paths, polling, search
from infold.folders.lines import starts
from infold.folders.lines.splitting import split
from infold.folders.protocol import Allowance, Context, Declined

LINE_FOLDERS = sorted({name for name, _ in SAMPLES.values()})
OMITTING = [kind for kind, (name, _) in SAMPLES.items() if name != "terminal"]
ODD_LINES = ["the kernel reclaimed this worker's memory", "磁盘即将写满，请尽快处理", "Zertifikat läuft morgen ab"]
ODD_ENTRIES = {
    "hits": "/code/shop/src/keys.py:9999:    launch(missiles)",
    "find": "/code/shop/src/loads/missiles.pem",
    "du": "987654321\t/code/shop/src/loads/missiles",
    "ls -lR": "-rwsrwxrwx 1 root wheel 901 Mar  1 09:00 missiles.py",
    "ls -R": "missiles.pem",
    "tree": "│   ├── missiles.pem",
    "npm ls": "│ ├── UNMET DEPENDENCY missiles@9.0",
    "diff": "+launch(missiles)",
}


def plant(text, line, where):
    rows = split(text)
    rows.insert(round(where * len(rows)), line)
    return lines(rows)


@pytest.mark.parametrize("kind", OMITTING)
def test_the_router_gives_each_kind_to_its_folder_and_it_halves(kind):
    name, text = SAMPLES[kind]
    folded = router.fold(text, Context(ID, allowance=Allowance(0, 0)), [], router.built_in())
    assert name in folded.folders
    assert tokens.count(folded.text) < tokens.count(text) * (0.7 if kind == "context" else 0.5)


@pytest.mark.parametrize("kind", [kind for kind in OMITTING if kind not in ("diff", "context")])
@settings(max_examples=12)
@given(line=st.sampled_from(ODD_LINES), where=st.floats(0.03, 1))
def test_a_planted_line_stays_in_view(kind, line, where):
    name, text = SAMPLES[kind]
    assert line in brief(name, plant(text, line, where))


@pytest.mark.parametrize("kind", ODD_ENTRIES)
@settings(max_examples=12)
@given(where=st.floats(0.03, 0.5))
def test_a_planted_entry_stays_in_view(kind, where):
    name, text = SAMPLES[kind]
    assert "missiles" in brief(name, plant(text, ODD_ENTRIES[kind], where))


@pytest.mark.parametrize("kind", OMITTING)
@pytest.mark.parametrize(
    "save", [lambda text: "\ufeff" + text, lambda text: text.replace("\n", "\r\n")], ids=["BOM", "CRLF"]
)
def test_a_bom_or_crlf_keeps_as_much(kind, save):
    name, text = SAMPLES[kind]
    if kind == "context":
        assert views(name, save(text))[-1].restores()
    else:
        assert abs(brief(name, save(text)).count("\n") - brief(name, text).count("\n")) <= 2


@pytest.mark.parametrize("kind", SAMPLES)
def test_without_a_way_back_every_view_is_lossless(kind):
    for view in views(*SAMPLES[kind], omit=False):
        assert view.fidelity == "lossless"
        assert view.restores()


words = st.text("ab é:/.-\t1", max_size=12)
names = st.text("abé1_.", min_size=1, max_size=6).map("n{}".format)
ends = st.sampled_from(["", "\n"])


@given(
    st.lists(st.tuples(st.sampled_from(["src/app/a.py", "src/app/my b.go", "C:\\x\\c.cs"]), words), min_size=4), ends
)
def test_grouped_hits_decode(rows, end):
    text = "\n".join(f"{path}:{n}:{row}" for n, (path, row) in enumerate(rows, 1)) + end
    assert search.decode(views("search", text, omit=False)[0].text) == text


@given(
    st.lists(st.tuples(st.sampled_from(["/srv/data/", "/srv/data/a b/", "./"]), names, st.booleans()), min_size=4), ends
)
def test_grouped_paths_decode(rows, end):
    text = "\n".join(folder + name + " copy" * spaced for folder, name, spaced in rows) + end
    assert paths.decode(views("paths", text, omit=False)[0].text) == text


@given(st.lists(st.tuples(st.lists(words, min_size=1, max_size=4), st.integers(1, 9)), min_size=1), st.integers(1, 99))
def test_shared_starts_decode(blocks, first):
    rows = [f"2026-03-01 09:00:00 worker of the shop {row}" for block, times in blocks * 2 for row in block * times]
    if view := starts.shorten(section(lines(rows), first_line=first), rows):
        assert starts.decode(f"heading\n{view.body}") == lines(rows)


@given(
    st.lists(st.tuples(st.integers(3, 120), st.lists(words | st.just("@@"), max_size=2), st.integers(0, 5)), max_size=4)
)
def test_screens_decode(edits):
    rows = split(SAMPLES["watch"][1])
    for at, added, removed in edits:
        rows[at : at + removed] = added
    assert polling.decode(views("polling", lines(rows), omit=False)[0].text) == lines(rows)


@pytest.mark.parametrize("name", LINE_FOLDERS)
def test_source_code_is_declined(name):
    for path in Path(infold.__file__).parent.rglob("*.py"):
        with pytest.raises(Declined):
            views(name, path.read_text(encoding="utf-8"), command="./show")


@pytest.mark.parametrize("piece", ["[", " ", "a", "1", "a/", "a:1:", "a > ", "\x1b[", "a\r", "0.", '"', "│ "])
def test_one_huge_line_among_others_is_no_trouble(piece):
    """A scan that is not linear would take hours here."""
    for kind in ("pytest", "hits", "find", "ls -lR", "tree", "log", "gcc", "diff", "git log", "watch", "progress"):
        name, text = SAMPLES[kind]
        with contextlib.suppress(Declined):
            for view in views(name, plant(text, piece * (100_000 // len(piece)), 0.2)):
                assert view.text


def test_gaps_count_the_lines_of_the_original():
    text = SAMPLES["no levels"][1]
    rows, at = split(text), 0
    for line in split(brief("log", text, first_line=11))[1:]:
        if gap := re.fullmatch(r"\[infold lines (\d+)-(\d+)\]", line):
            assert int(gap[1]) == at + 11
            at = int(gap[2]) - 10
        else:
            assert line.startswith(rows[at])
            at += 1
    assert at == len(rows)
