"""One line that matters, among many that look almost like it."""

import json

import pytest
from support.line_outputs import NAMES, brief, clock, lines
from support.structured import fold

from infold.folders import sections


def view_with(odd, rows):
    folded = fold(lines([*rows[: len(rows) // 2], odd, *rows[len(rows) // 2 :]]))
    assert folded.omits
    return folded.text


@pytest.mark.parametrize(
    ("form", "usual", "odd"),
    [
        ("{date} {time} INFO served {n}", "2026-03-01", "1970-01-01"),
        ("{date}T{time}Z served request {n}", "2026-03-01", "2026-02-27"),
        ("{date} {time} ERROR the pool is empty", "2026/03/01", "1970/01/01"),
        ("{date} {time} host cron[{n}]: job ran", "Mar 14", "Jan  1"),
        ('10.0.0.{n} - - [{date}:{time} +0000] "GET /a HTTP/1.1" 200 5', "14/Mar/2026", "01/Jan/1970"),
        ("I{date} {time}.000 7 main.go:9] synced {n}", "0314", "0101"),
        ('{{"at": "{date}T{time}Z", "msg": "served", "n": {n}}}', "2026-03-01", "1970-01-01"),
    ],
)
def test_a_line_whose_only_oddity_is_its_date_stays(form, usual, odd):
    rows = [form.format(date=usual, time=f"09:{n // 60:02}:{n % 60:02}", n=n) for n in range(400)]
    assert odd in view_with(form.format(date=odd, time="09:03:20", n=200), rows)


def test_an_odd_year_stays_in_a_table_with_a_row_for_each_day():
    rows = [f"{n},2026-{n // 28 + 1:02}-{n % 28 + 1:02},{NAMES[n % 5]}" for n in range(336)]
    assert "1970-01-01" in view_with(f"168,1970-01-01,{NAMES[0]}", ["id,day,job", *rows])


def test_dates_that_all_differ_single_out_nothing():
    rows = [json.dumps({"at": f"{1700 + n}-03-01", "msg": "served the request"}) for n in range(300)]
    assert fold(lines(rows)).text.count("-03-01") < 40


def test_a_number_far_below_the_others_stays():
    rows = [f"{clock(n)} copied {1000 + n * 7 % 300} rows" for n in range(400)]
    assert "copied 0 rows" in view_with(f"{clock(200)} copied 0 rows", rows)


@pytest.mark.parametrize(
    ("form", "odd"),
    [
        ("[{n}/400] Migrating table {name}", "[200/400] Migrating table users was rolled back, disk is read-only"),
        ("[{n}/400] GET /items/{n} 200", "[200/400] GET /items/200 503"),
        ("[{n}/400] Building C object src/{name}.o", "[200/400] Building C object src/a.o Killed"),
        ("Downloading {name} 1.{n}", "Downloading zed 1.2 failed: connection refused"),
    ],
)
def test_trouble_in_a_line_that_starts_like_progress_stays(form, odd):
    assert odd in view_with(odd, [form.format(n=n, name=NAMES[n % 100]) for n in range(400)])


def test_a_packages_name_is_not_trouble():
    rows = [f"   Compiling {name} v1.{n}.0" for n, name in enumerate(NAMES)]
    assert "errno" not in view_with("   Compiling errno v0.3.1", rows)


def test_an_error_printed_in_the_middle_of_a_document_stays():
    rows = [f"The team that {a} and the team that {a[::-1]} will both move to the new cluster soon.\n" for a in NAMES]
    odd = "Syntax Error: could not read page 7\n"
    folded = fold(lines([*rows, odd, *(row.replace("The team", f"{a} crew") for row in rows for a in NAMES[:13])]))
    assert folded.folders[0] == "prose"
    assert odd in folded.text


def test_a_compared_value_is_not_left_to_be_guessed_from_another_failure():
    failures = [
        f"---- {name} stdout ----\nassertion `left == right` failed, since the two totals differ\n"
        f"  left: {left}\n right: {right}\n"
        for name, left, right in [("a", 1, 2), ("b", 3, 4), ("c", 1, 4)]
    ]
    passes = [f"test {name} ... ok" for name in NAMES]
    run = lines([*passes, *failures, *passes, "test result: FAILED. 200 passed; 3 failed"])
    assert "left: 1" in brief("tests", run).partition("---- c stdout")[2]


def test_expected_failures_are_not_counted_as_passes():
    rows = [f"tests/a.py::test_{name} {'PASSED' if n % 10 else 'XFAIL'}" for n, name in enumerate(NAMES)]
    run = lines(["=== test session starts ===", *rows, "=== 90 passed, 10 xfailed in 1s ==="])
    assert ": 90 passed, 10 xfailed]" in brief("tests", run)


def test_a_compilers_notes_are_not_taken_for_search_hits():
    chain = [f"/usr/include/c++/algo.h:{n}:9:   required from 'void step_{n}(Iterator, Iterator)'" for n in range(1, 9)]
    error = ["/usr/include/c++/ops.h:45:23: error: no match for 'operator<'", "   45 |   return a < b;", "      |   ^"]
    text = lines([*chain, *error, *["In file included from /usr/include/c++/vector:66,"] * 8] * 4)
    assert sections.split(text, "g++ -c a.cpp") == [text]
