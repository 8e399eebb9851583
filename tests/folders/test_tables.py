import csv
import io
import random
import re

import pytest
import yaml
from support.structured import ODDITIES, fold, orders, views

from infold.folders.kinds.data.table import TableFolder
from infold.folders.unfold.unfolding import select


def separated(rows, separator=",", end="\n", spell=str):
    out = io.StringIO()
    cells = ([spell(cell) if isinstance(cell, float) else cell for cell in row.values()] for row in rows)
    csv.writer(out, delimiter=separator, lineterminator=end).writerows([rows[0], *cells])
    return out.getvalue()


def aligned(rows, line="{:14}{:7}{:9}{:>9}  {}\n"):
    return line.format(*map(str.upper, rows[0])) + "".join(line.format(*map(str, row.values())) for row in rows)


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


TABLES = {
    "csv": separated,
    "tabs": lambda rows: separated(rows, "\t"),
    "excel": lambda rows: "\ufeff" + separated(rows, ";", "\r\n", german),
    "quoted commas": lambda rows: separated(rows, spell=german),
    "thousands": lambda rows: separated(rows, spell="${:,.2f}".format),
    "title": lambda rows: "Orders, by city,,,\nExported today\n\n" + separated(rows),
    "aligned": aligned,
    "aligned title": lambda rows: "All Orders  Today\n\n" + aligned(rows) + "\n400 rows listed.\n",
    "markdown": lambda rows: aligned(rows, "| {} | {} | {} | {} | {} |\n").replace("\n", "\n|-|-|-|-|-|\n", 1),
}


def as_xml(rows):
    records = ("".join(f"<{key}>{value}</{key}>" for key, value in row.items()) for row in rows)
    return (
        '<?xml version="1.0"?>\n<orders>\n' + "".join(f"<order>{record}</order>\n" for record in records) + "</orders>"
    )


ROUTINE = orders(random.Random(0), 300)
OTHERS = {"yaml": lambda rows: yaml.dump({"kind": "List", "items": rows}, Dumper=yaml.CDumper), "xml": as_xml}


@pytest.mark.parametrize("form", TABLES | OTHERS)
def test_a_planted_row_stays_in_view(form):
    for seed, oddity in enumerate(ODDITIES):
        pick = random.Random(seed)
        rows = orders(pick, 300)
        planted = pick.choice(rows)
        planted |= oddity
        text = (TABLES | OTHERS)[form](rows)
        folded = fold(text)
        assert folded.folders == (form if form in OTHERS else "table",)
        assert len(folded.text) < len(text) / 3
        assert planted["id"] in folded.text, oddity


@pytest.mark.parametrize("form", TABLES)
def test_spelling_does_not_change_which_rows_are_unusual(form):
    rows = orders(random.Random(1), 400)
    rows[90]["total"], rows[200]["total"], rows[300]["city"] = 12345.5, 4000.0, "Rome"
    view = fold(TABLES[form](rows)).text
    assert [n for n, row in enumerate(rows[20:-5], 20) if row["id"] in view] == [90, 200, 300]


@pytest.mark.parametrize("form", TABLES)
def test_gaps_unfold_to_the_original_and_a_query_finds_rows(form):
    rows = orders(random.Random(2), 200)
    rows[70]["city"] = "Rome"
    text = TABLES[form](rows)
    view = fold(text).text.split("\n", 1)[1]
    assert re.sub(r"\[infold \w+: unfold lines? ([\d-]+)\]\n", lambda gap: select(text, gap[1]), view) == text
    header, found = select(text, query="city=rome").splitlines()
    assert "status" in header.lower()
    assert rows[70]["id"] in found


def test_summaries_are_of_all_rows():
    text = "PID   STATE     RSS  COMMAND\n" + "".join(
        f"{n:<5} {'run' if n % 4 else 'idle':6} {n * 10:>6}  /usr/bin/worker --queue jobs\n" for n in range(1, 201)
    )
    assert 'STATE: "run" ×150, "idle" ×50; RSS: 10 to 2000, median 1010' in fold(text).text


def test_a_row_of_several_lines_is_kept_whole():
    rows = orders(random.Random(3), 300)
    rows[150]["note"] = "customer called:\nthe box was empty"
    assert '"customer called:\nthe box was empty"' in fold(separated(rows)).text


@pytest.mark.parametrize(
    "line", ["2024-01-01 10:00:{0:02},123 INFO served, ok", "=== RUN   TestCase{0}", "    call(first, second, {0})"]
)
def test_logs_and_code_are_not_tables(line):
    assert not views(TableFolder(), "\n".join(map(line.format, range(300))))


def test_yaml_that_a_person_wrote_stays_exact():
    text = "kind: List\n# Keep these sorted.\n" + yaml.dump({"items": orders(random.Random(4), 200)})
    assert "yaml" not in fold(text).folders
    text = OTHERS["yaml"](orders(random.Random(4), 200))
    assert fold(text, command="cat orders.yaml").text == text


def test_junit_keeps_totals_and_each_failure():
    cases = [f'<testcase classname="cart" name="ok{n}" time="0.01"/>' for n in range(90)]
    trace = "\n".join(["at start", *(f"at frame{n}" for n in range(40)), "Caused by: IOError: disk", *["at x"] * 9])
    cases += [f'<testcase name="bad{n}"><failure message="want {n}">{trace}</failure></testcase>' for n in range(5)]
    view = fold("<testsuite>\n" + "\n".join(cases) + "\n</testsuite>\nBuild took 3s\n").text
    assert "90 passed, 5 failed" in view
    assert all(f"FAILED bad{n}\n  want {n}\n" in view for n in range(5))
    assert "IOError: disk" in view
    assert "Build took 3s" in view
    assert "frame20" not in view


@pytest.mark.parametrize("cut", [0, 70])
def test_a_lint_report_keeps_each_distinct_diagnostic(cut):
    def file(n):
        message = "Possible null dereference" if n == 131 else "Line is too long"
        return f'<file name="/src/F{n}.java">\n<error line="{n}" severity="warning" message="{message}"/>\n</file>\n'

    text = "<checkstyle>\n" + "".join(map(file, range(200))) + "</checkstyle>"
    view = fold(text[: len(text) - cut]).text
    assert "Possible null dereference at F131.java:131" in view
    assert ("breaks off" in view) == bool(cut)
    assert len(view) < 1000


def test_xml_entities_are_not_expanded():
    text = '<?xml version="1.0"?><!DOCTYPE a [<!ENTITY e "boom">]><a>' + "<b>&e;</b>" * 500 + "</a>"
    assert "xml" not in fold(text).folders


def test_a_query_gives_whole_records_of_yaml_and_xml():
    rows = orders(random.Random(5), 50)
    rows[20]["city"] = "Rome"
    assert yaml.safe_load(select(OTHERS["yaml"](rows), query="city:Rome")) == [rows[20]]
    indented = re.sub(r"<(id|city|status|total|note)>", r"\n  <\1>", as_xml(rows))
    assert re.findall(r"<id>(\w+)", select(indented, query="city=Rome")) == [rows[20]["id"]]


def test_the_spelling_of_dates_does_not_choose_rows():
    rows = [
        row | {"day": f"{n % 28 + 1} {('Jan', 'Feb', 'Mar', 'Apr')[n // 75]} 2024"} for n, row in enumerate(ROUTINE)
    ]
    assert fold(separated(rows)).text.count("unfold lines") == 1


def test_a_short_list_of_packages_is_shown_whole_and_versions_are_not_numbers():
    def listing(count):
        rows = "".join(f"{f'package-{n}':30} {f'1.{n}' + '.2' * (n % 3 > 0):20}\n" for n in range(count))
        return f"{'Package name':30} Version\n{'-' * 30} {'-' * 20}\n{rows}"

    assert "table" not in fold(listing(150)).folders
    assert "Package name: 600 distinct; Version: 600 distinct" in fold(listing(600)).text
