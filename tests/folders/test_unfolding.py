import json
import random
import re

import pytest

from infold import markers, tokens
from infold.errors import UnfoldError
from infold.folders.unfold.unfolding import answer, fields_in, select

ID = "a" * markers.ID_LENGTH
ROWS = [{"id": n, "user": {"name": f"u{n}"}, "state": "closed" if n == 7 else "open", "n": "数据库"} for n in range(20)]


def pages(original, lines=None, query=None):
    while True:
        text = answer(ID, original, lines, query)
        assert markers.unfolded_ids(text)[:1] == [ID]
        assert len(text.encode(errors="surrogatepass")) < 30_000
        assert text.count("\n") < 2000
        assert tokens.count(text) < 10_000
        head, page = text.split("\n", 1)
        yield page
        if not (following := re.search(r'lines="(.*)"', head)):
            return
        lines = following[1]


@pytest.mark.parametrize(
    "original",
    ["", "\n", "a", "a\r\nb\u2028c\n\n", "x\n" * 5000, "ab " * 30_000, "漢\ud800字" * 20_000 + "\nend", "\n" * 4000],
    ids=range(8),
)
def test_pages_join_to_the_original(original):
    assert select(original) == original
    assert "".join(pages(original)) == original


def test_pages_join_to_any_range():
    pick = random.Random(1)
    for _ in range(10):
        lines = [pick.randbytes(pick.choice([0, 5, 40, 9000])).hex() + "\n" for _ in range(30)]
        a, b, c, d = sorted(pick.sample(range(1, 31), 4))
        assert "".join(pages("".join(lines), f"{a}-{b},{c}-{d}")) == "".join(lines[a - 1 : b] + lines[c - 1 : d])


@pytest.mark.parametrize(
    ("lines", "expected"), [("2", "b\rc\r\n"), ("2-", "b\rc\r\nd"), ("3-99", "d"), ("lines 1 - 1", "a\n")]
)
def test_lines_are_split_at_line_feeds_only(lines, expected):
    assert select("a\nb\rc\r\nd", lines) == expected


@pytest.mark.parametrize(
    ("lines", "says"), [("0-2", "from 1"), ("3-2", "backwards"), ("9", "ends at line 3"), ("x", "such as")]
)
def test_a_bad_range_says_why(lines, says):
    with pytest.raises(UnfoldError, match=says):
        answer(ID, "a\nb\nc\n", lines)


@pytest.mark.parametrize(
    "original",
    [
        json.dumps(ROWS),
        "Exit code: 0\nOutput:\n" + json.dumps({"items": ROWS}, indent=2),
        "\nit's [stray\n".join(map(json.dumps, ROWS)),
        json.dumps({"content": [{"type": "text", "text": json.dumps(ROWS)}]}),
        json.dumps(ROWS)[:-300],
    ],
    ids=["line", "wrapped", "lines", "nested", "cut"],
)
@pytest.mark.parametrize("query", ["state:closed", "id=7", "user.name:u7", '"state": "closed"', "CLOSED 数据库"])
def test_a_query_gives_whole_records(original, query):
    assert json.loads(select(original, query=query)) == ROWS[7]


def test_a_query_reads_a_python_repr():
    assert select(repr(ROWS), query="id:7") == f"{ROWS[7]!r}\n"


def test_a_star_gives_one_field():
    assert select(json.dumps(ROWS), query="id:7 state:*") == '"state": "closed"\n'


@pytest.mark.parametrize("query", ["a.*(b", 'NEAR("x', "http://h/p", "level=warn", "连接失败", "\\", "std::map"])
def test_query_text_is_never_syntax(query):
    assert select(f"one\nsaw {query} here\ntwo\n", query=query) == f"saw {query} here\n"


def test_the_nearest_lines_are_given_when_none_has_every_word():
    head, page = answer(ID, "ok\n数据库连接失败\nok\n", query="为什么连接失败了").split("\n", 1)
    assert "some of the query" in head
    assert page == "2: 数据库连接失败\n"
    assert "no match" in answer(ID, "ok\n", query="absent")


def test_matches_are_paged_and_kept_within_lines():
    original = "".join(f"hit {n}\nmiss\n" for n in range(4000))
    assert "".join(pages(original, "3-", "hit")) == "".join(f"{2 * n + 1}: hit {n}\n" for n in range(1, 4000))


def test_a_match_in_an_enormous_line_is_an_excerpt():
    found = select("x;" * 50_000 + "needle" + "y;" * 50_000, query="needle")
    assert "needle" in found
    assert len(found) < 1000


def test_fields_in():
    assert fields_in('state:open user.name="A b" word http://h 12:30') == {"state", "user.name"}
