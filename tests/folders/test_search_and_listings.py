import re

import pytest
from support.line_outputs import DIFF, HITS, ID, NAMES, NOUNS, PATHS, SAMPLES, VERBS, brief, lines, views

from infold.folders.protocol import Declined


def whole(name, text):
    (view,) = views(name, text, omit=False)
    assert view.restores()
    return view.text


def test_similar_hits_each_keep_their_own_number():
    text = lines(f"/code/shop/a.py:{n}:    save()" for n in (3, 9, 20, 41))
    assert whole("search", text) == (
        f"[infold {ID}: all hits by file]\n/code/shop/a.py\n"
        "3:    save()\n9:    save()\n20:    save()\n41:    save()\n\n"
    )


@pytest.mark.parametrize(
    "text",
    [
        "a/b.go:\tone\na/b.go-\ttwo\n--\na/b.go:\tthree\n",
        "Makefile:1:all:\nMakefile-2-\tcc a.c\nMakefile:9:x: y\n",
        "src/a.go:5:func A() {\n/home/ann/src/a.go-6-\treturn\nsrc/a.go-7-\tx := 1\n",
        "a.py:1:x\r\na.py:2:y\r\na.py:7:z\r\nBinary file b.bin matches\r\n",
        "docs/read me.md:1:x\ndocs/read me.md:5:y\ndocs/read me.md:6:z",
    ],
    ids=["no numbers", "no extension", "Claude Code context", "CRLF and a message", "spaces"],
)
def test_each_layout_states_its_path_once(text):
    assert whole("search", text).count(re.match(r"[^:]+", text)[0].rpartition("/")[2]) == 1


@pytest.mark.parametrize("kind", ["syslog", "log"])
def test_times_are_not_files_and_lines(kind):
    with pytest.raises(Declined):
        views("search", SAMPLES[kind][1])


def test_a_large_search_counts_every_file_and_prefers_definitions_and_the_request():
    text = HITS + "/code/shop/src/files.py:900:def price_of(cart):\n"
    view = brief("search", text, request="Where is merges_dates priced?")
    assert "900:def price_of(cart):" in view
    assert "merges_dates" in view
    assert all(f"\n{noun}.py (+" in view for noun in NOUNS)
    assert sum(map(int, re.findall(r"\(\+(\d+)\)", view))) + len(re.findall(r"(?m)^\d+:", view)) == text.count("\n")


@pytest.mark.parametrize(("heading", "row"), [("{}", "{}:"), ("File: {}", "L{}: "), ("{}:", "  Line {}: ")])
def test_hits_under_headings_give_the_lines_to_unfold(heading, row):
    text = lines(
        line
        for noun in NOUNS
        for line in (heading.format(f"src/{noun}.py"), *(f"{row.format(n * 3 + 1)}use({NAMES[n]})" for n in range(50)))
    )
    assert re.search(r"\ntokens\.py \(\+\d+, unfold lines 53-102\)", brief("search", text))


def test_a_search_that_matches_every_line_is_a_read():
    text = lines(f"src/a.py:{n}:value = compute({NAMES[n % 100]})" for n in range(1, 900))
    assert [view.fidelity for view in views("search", text)] == ["lossless"]


def test_thirty_paths_are_all_shown():
    assert [view.fidelity for view in views("paths", lines(PATHS.split()[:30]))] == ["lossless"]


def test_a_large_listing_counts_every_folder():
    for line in brief("paths", PATHS).splitlines()[1:]:
        folder, *names, more = line.split()
        assert folder[:-2] in VERBS
        assert len(names) + int(more[2:-1]) == 120


def test_a_short_long_listing_keeps_its_dates():
    assert all(view.fidelity == "lossless" for view in views("listing", lines(SAMPLES["ls -lR"][1].split("\n")[:60])))


def test_a_dependency_is_shown_once():
    view = brief("tree", SAMPLES["npm ls"][1])
    assert all(f"─┬ {verb}@1.0" in view for verb in VERBS)
    assert view.count("stores_orders@") == 1


def test_a_diff_keeps_its_changes_and_gives_a_lock_file_one_line():
    view = brief("diff", DIFF)
    assert "\n-\tlimit = 1\n+\tlimit = 2\n counts_headers" in view
    assert view.endswith(f"b/uv.lock\n[infold {ID}: unfold lines 108-211 for this generated file's changes, +100 -0]\n")


def test_a_lock_file_that_the_call_names_is_shown():
    assert '+name = "stores_orders"' in brief("diff", DIFF, command="git diff a.py uv.lock")


def test_a_git_log_keeps_every_subject_and_the_file_asked_about():
    view = brief("commits", SAMPLES["git log"][1], request="Who touched sorts_rows.py?")
    assert all(f"Change how it {name}" in view for name in NAMES)
    assert "src/sorts_rows.py | 3" in view
    assert "src/sorts_keys.py" not in view


def test_a_git_log_counts_each_authors_commits_with_those_shown_whole():
    authors = ["Ada" if n % 4 else "Kim" for n in range(40)]
    log = "".join(
        f"commit {n + 1:040x}\nAuthor: {author} <{n}@example.com>\nDate:   Mon Mar 2 10:00:00 2026 +0000\n\n"
        f"    Take step {n}\n\n    Author: Kim, who wrote the first draft\n\n"
        for n, author in enumerate(authors)
    )
    assert 'Of all 40: author: "Ada" ×30, "Kim" ×10]' in brief("commits", log)
