import csv
import io
import json
import random
from collections import Counter
from xml.sax.saxutils import quoteattr

import pytest
import yaml
from mcp import Client

import infold
from infold import markers
from infold.errors import UnfoldError
from infold.folders.unfold import sandbox
from infold.folders.unfold.unfolding import answer, fields_in, select
from infold.library.session import engine
from infold.serve import mcp

ID = "a" * markers.ID_LENGTH


def records(seed):
    rng = random.Random(seed)
    return [
        {
            "name": f"job{n}{rng.choice(['', 'é', '_x'])}",
            "state": rng.choice(["open", "closed", "stale"]),
            "ms": rng.choice([rng.randrange(-5, 20), rng.randrange(10_000), rng.randrange(40_000) / 4]),
            "owner": rng.choice(["ann", "bo", "cy", None]) if n else "ann",
            "team": rng.choice(["red", "blue"]),
        }
        for n in range(rng.randint(12, 60))
    ]


def nested(rows):
    return [{key: row[key] for key in row if key != "team"} | {"meta": {"team": row["team"]}} for row in rows]


def separated(rows, separator=",", ending="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows([rows[0], *map(dict.values, rows)])
    return text.getvalue()


def cells(rows, blank):
    return [list(rows[0]), *([blank if cell is None else str(cell) for cell in row.values()] for row in rows)]


def as_xml(rows):
    def element(row):
        owner = f" owner={quoteattr(row['owner'])}" if row["owner"] else ""
        fields = f"<ms>{row['ms']}</ms><meta team='{row['team']}'/>"
        return f"<job name='{row['name']}' state='{row['state']}'{owner}>{fields}</job>\n"

    return "<?xml version='1.0'?>\n<jobs xmlns='urn:x'>\n" + "".join(map(element, rows)) + "</jobs>\n"


def in_groups(rows):
    return {"groups": [{"title": f"g{at}", "jobs": nested(rows[at : at + 5])} for at in range(0, len(rows), 5)]}


def german(rows):
    return [row | {"ms": f"{row['ms']:,.2f}".translate(str.maketrans(",.", ".,"))} for row in rows]


def read_by_claude_code(text):
    lines = "".join(f"{number}\t{line}\n" for number, line in enumerate(text.splitlines(), 1))
    return lines + "\n<system-reminder>\nBe careful.\n</system-reminder>\n"


FORMS = {
    "json": lambda rows: json.dumps({"total": len(rows), "items": nested(rows)}, indent=2),
    "groups": lambda rows: json.dumps(in_groups(rows)),
    "map": lambda rows: json.dumps({row["name"]: row for row in rows}),
    "arrays": lambda rows: json.dumps({"columns": list(rows[0]), "rows": [list(row.values()) for row in rows]}),
    "lines": lambda rows: "starting [1]\n" + "\n".join(map(json.dumps, nested(rows))),
    "repr": lambda rows: repr(nested(rows)),
    "in a string": lambda rows: json.dumps({"content": [{"type": "text", "text": json.dumps(rows)}]}),
    "envelope": lambda rows: json.dumps({"exit_code": 0, "output": separated(rows)}),
    "csv": separated,
    "excel": lambda rows: "\ufeff" + separated(german(rows), ";", "\r\n"),
    "old mac": lambda rows: separated(rows, ending="\r"),
    "tsv": lambda rows: "Exit code: 0\nOutput:\n" + separated(rows, "\t"),
    "numbered": lambda rows: read_by_claude_code(separated(rows)),
    "aligned": lambda rows: "\n".join("".join(f"{c:12}" for c in row) for row in cells(rows, "")),
    "markdown": lambda rows: "\n".join(f"| {' | '.join(row)} |" for row in cells(rows, "")),
    "logfmt": lambda rows: "\n".join(" ".join(f"{k}={v}" for k, v in row.items() if v is not None) for row in rows),
    "xml": as_xml,
    "yaml": lambda rows: yaml.safe_dump({"kind": "List", "items": nested(rows)}, allow_unicode=True),
    "yaml documents": lambda rows: yaml.safe_dump_all(nested(rows)),
}


def rows_of(original, query):
    return [json.loads(f"[{line}]") for line in select(original, query=query).splitlines()[1:]]


def says(original, query, lines=None):
    return answer(ID, original, lines, query).split("\n")[0]


@pytest.mark.parametrize(("seed", "form"), list(enumerate(FORMS)))
def test_sql_answers_equal_those_computed_from_the_original(seed, form):
    rows = records(seed)
    original, bound = FORMS[form](rows), random.Random(seed).choice(rows)["ms"]

    slowest = sorted((row for row in rows if row["ms"] >= bound), key=lambda row: (-row["ms"], row["name"]))[:7]
    query = f"select name, ms, owner from rows where ms >= {bound} order by ms desc, name limit 7"
    assert rows_of(original, query) == [[row["name"], row["ms"], row["owner"]] for row in slowest]

    groups = Counter((row["team"], row["state"]) for row in rows)
    sums = {key: sum(row["ms"] for row in rows if (row["team"], row["state"]) == key) for key in groups}
    query = "select team, state, count(*), sum(ms) from rows group by 1, 2 order by 1, 2"
    assert rows_of(original, query) == [[*key, groups[key], sums[key]] for key in sorted(groups)]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(4))
def test_conditions_match_what_the_original_has(seed, form):
    rows = records(seed)
    original, bound = FORMS[form](rows), rows[3]["ms"]
    for query, holds in {
        f"ms>{bound}": lambda row: row["ms"] > bound,
        f"ms <= {bound} and state!=open": lambda row: row["ms"] <= bound and row["state"] != "open",
        "owner:null team:RED": lambda row: row["owner"] is None and row["team"] == "red",
        "owner!=null": lambda row: row["owner"] is not None,
    }.items():
        names = [row["name"] for row in rows if holds(row)]
        assert f" {len(names)} of {len(rows)} records" in says(original, query)
        assert select(original, query=f"{query} name:*") == "".join(f'"name": "{name}"\n' for name in names)


JOBS = json.dumps(nested(records(1)))


@pytest.mark.parametrize(
    ("query", "why"),
    [
        ("latency>5", "no record has the field latency"),
        ("state>5", "cannot order"),
        ("ms>fast", "not a number"),
        ("state:open or state:stale", '"or" needs SQL'),
        ("state:open order by ms", '"order by" needs SQL'),
        ('select "latency" from rows', "no such column: latency"),
        ("select name from jobs", "no such table: jobs"),
        ("select name from rows where state > 5", "holds text"),
        ("select sum(name) from rows", "holds text"),
        ("delete from rows", "only select"),
        ("with x as (select 1) delete from rows", "not authorized"),
        ("select 1 from rows; drop table rows", "one statement"),
        ("select * from sqlite_master", "prohibited"),
        ("select * from pragma_database_list", "not authorized|prohibited"),  # Its wording varies with the version.
        ("select load_extension('absent') from rows", "not authorized"),
    ],
)
def test_a_query_that_cannot_be_evaluated_says_why_and_lists_the_columns(query, why):
    with pytest.raises(UnfoldError, match=why) as raised:
        answer(ID, JOBS, None, query)
    assert "name, state, ms, owner, meta.team" in str(raised.value)
    assert markers.unfolded_ids(str(raised.value)) == [ID]


def test_a_comparison_of_text_with_no_records_is_no_word_search():
    log = "responseTime was 5000\nlet names: Vec<String>\nSELECT id FROM users\n"
    with pytest.raises(UnfoldError, match="no records"):
        select(log, query="responseTime>5000")
    assert select(log, query="Vec<String>") == "let names: Vec<String>\n"
    assert select(log, query="select id from users") == "SELECT id FROM users\n"
    assert rows_of(log, r"select line from lines where text regexp '\d'") == [[1]]


ENDLESS = "with recursive n(x) as (select 1 union all select x + 1 from n) "


def test_time_and_memory_are_capped():
    job = {"tables": [], "query": ENDLESS + "select count(*) from n", "count_query": ""}
    assert "more than 0.3 seconds" in sandbox.run(job, seconds=0.3)["error"]
    job["query"] = ENDLESS + "select zeroblob(9000000) || x from n order by random()"
    assert "MB of memory" in sandbox.run(job, seconds=120)["error"]


def test_sql_says_how_many_matched_and_which_list_it_read():
    rows = records(2)
    original, open_jobs = json.dumps(in_groups(rows)), sum(row["state"] == "open" for row in rows)
    said = says(original, 'select count(*) from rows where state = "open"')
    assert f"1 row from SQL, which matched {open_jobs} of {len(rows)} records in jobs; other tables: groups" in said
    assert rows_of(original, "select parent.title, j.meta.team from jobs j limit 1") == [["g0", rows[0]["team"]]]


@pytest.mark.parametrize(
    ("column", "query", "expected"),
    [
        (["900Mi", "2Gi", "1Gi"], "select k from rows where v > '1Gi'", [[1]]),
        (["1.5s", "2m30s", "120ms"], "select v from rows order by v", [[0.12], [1.5], [150]]),
        (["120ms", "9ms", "N/A"], "select v from rows order by v desc", [[120], [9], [None]]),
        (["$1,200.50", "$99", "-$3"], "select sum(v) from rows", [[1296.5]]),
        (["007", "12", "3"], "select v from rows where k = 0", [["007"]]),
        ([2**70 + 1, 1, 2], "select v from rows where k = 0", [[str(2**70 + 1)]]),
        ([True, False, True], "select count(*) from rows where v = 'true' and v = true", [[2]]),
        ([["a", "b"], ["b"], []], "select count(*) from rows, json_each(v) where value = 'b'", [[2]]),
        (["'); drop table rows; --", "\ud800", "a\nb"], "select v from rows where k > 0", [["?"], ["a\nb"]]),
    ],
)
def test_columns_are_typed_from_their_values(column, query, expected):
    assert rows_of(json.dumps([{"k": k, "v": v} for k, v in enumerate(column)]), query) == expected


def test_a_nested_record_is_told_by_the_one_that_holds_it():
    violation = "<violation cost='0.1'/>"
    files = (f"<file name='F{n}'>{violation * n}</file>" for n in (2, 3))
    original = f"<pmd>{''.join(files)}</pmd>"
    assert rows_of(original, "select file, sum(cost) from rows group by file") == [["F2", 0.2], ["F3", 0.3]]
    assert answer(ID, original, None, "cost>0").count('(pmd.file.violation of "F3")') == 3


def test_an_unusual_reading_is_stated():
    original = json.dumps([{"took": took} for took in [*["1.5s", "2m"] * 3, "timeout"]])
    said = says(original, "took>1m")
    assert "3 of 7 records" in said
    assert '"1.5s" is read as 1.5 seconds' in said
    assert '1 value, as "timeout"' in said


def test_a_whole_day_is_within_its_date():
    original = json.dumps([{"at": f"2026-03-0{day}T10:00:00Z"} for day in range(1, 6)])
    assert "2 of 5 records" in says(original, "at>2026-03-01 at<=2026-03-03")


@pytest.mark.parametrize("form", ["{:02}/03/2026", "3/{}/2026", "{:02}.03.2026", "{} Mar 2026", "2026/03/{:02} 9:30"])
def test_dates_compare_however_they_are_written(form):
    original = "id,day\n" + "".join(f"{day},{form.format(day)}\n" for day in (30, 2, 9, 14))
    assert "3 of 4 records" in says(original, "day>=2026-03-09")
    assert rows_of(original, "select id from rows where day < '2026-03-15' order by day desc") == [[14], [9], [2]]


@pytest.mark.parametrize("query", ["day>2026-02-01", "select id from rows where day > '2026-02-01'"])
def test_dates_that_could_be_read_two_ways_are_not_compared(query):
    with pytest.raises(UnfoldError, match="tells the day from the month"):
        select("id,day\n1,01/02/2026\n2,03/02/2026\n3,05/01/2026\n", query=query)


def test_a_count_of_a_cut_original_says_so():
    text = json.dumps({"items": [{"id": n, "user": {"name": "x"}} for n in range(30)]}, indent=1)
    cut = text[: text.index('"id": 10') + 9] + "\n…90 tokens truncated…\n" + text[text.index('"id": 19') :]
    assert "20 of 20 records in items; the original is itself cut off" in says(cut, "id>=0")


def test_a_table_among_other_output_is_asked_by_its_lines():
    original = "building\n" * 30 + separated(records(3)) + "done\n" * 90
    assert f"of {len(records(3))} records" in says(original, "ms>0", f"31-{31 + len(records(3))}")


def test_a_record_of_yaml_or_xml_comes_verbatim():
    assert select("items:\n- a: 1\n  b: x\n- a: 2\n  b: y\n", query="a:2") == "- a: 2\n  b: y\n"
    assert select("<r><i a='1'/><i a='2'>é<b/></i></r>", query="a>1") == "<i a='2'>é<b/></i>\n"


def test_the_fields_of_comparisons_and_sql_stay_in_later_views():
    assert fields_in("ms>5 owner:null") == {"ms", "owner"}
    assert fields_in("select max(user.age) as oldest from rows where ms > 5") == {"user.age", "ms"}


async def test_a_view_teaches_queries_that_the_mcp_tool_answers():
    view = infold.fold(json.dumps([{"path": f"/items/{n}", "ms": n} for n in range(900)]))
    assert "SQL on the table rows" in view
    [id] = markers.ids_in(view)
    async with Client(mcp.server(lambda context: engine())) as client:
        counted = await client.call_tool("unfold", {"id": id, "query": "select count(*) from rows where ms > 830"})
        refused = await client.call_tool("unfold", {"id": id, "query": "seconds>5"})
    assert counted.content[0].text.endswith("matched 69 of 900 records]\ncount(*)\n69\n")
    assert refused.is_error
    assert "path, ms" in refused.content[0].text


def test_a_repeated_column_does_not_take_the_name_of_another():
    table = "size,size3,size,owner\n" + "".join(f"{n},{n + 100},{n + 200},ann\n" for n in range(9))
    assert select(table, query="select size, size3, size3_ from rows limit 1").split()[1] == "0,100,200"
