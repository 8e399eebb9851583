import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.structured import ODDITIES, fold, orders, views

from infold.folders.kinds.data import decoding, values
from infold.folders.kinds.data.json import JsonFolder
from infold.folders.protocol import Hint


def exactly(text):
    return json.loads(text, object_pairs_hook=tuple, parse_int=str.encode, parse_float=str.encode)


def lossless(text):
    """The view, once the standard library agrees that it decodes to the same keys, order, strings and spellings."""
    (view,) = views(JsonFolder(), text, omit=False)
    assert view.restores()
    body = view.text.split("\n", 1)[1] if view.text.startswith("[infold") else view.text
    assert exactly(decoding.decode(body)) == exactly(text)
    return body


KEYS = st.sampled_from(["a", "b", "c", "a.b", "", "0", "é", '"', "…", "(key)", "x,y", "[0]"])
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text() | KEYS
)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=8)


def varied(value, pick):
    if isinstance(value, dict):
        return {key: varied(item, pick) for key, item in value.items() if pick.random() < 0.95}
    if isinstance(value, list):
        return [varied(item, pick) for item in value]
    return value if pick.random() < 0.8 else pick.choice([None, 1, "x", {}, [], {"a": 1}])


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(KEYS, VALUES, min_size=2), st.integers(0, 999), st.sampled_from([None, 2]), st.booleans())
def test_lossless_views_decode(record, seed, indent, inside_a_string):
    pick = random.Random(seed)
    wide = {f"field{n}": record for n in range(pick.choice([0, 0, 14]))}
    rows = [varied(record | wide, pick) for _ in range(pick.randrange(3, 12))]
    value = {"list": rows, "map": dict(enumerate(rows)), "pairs": [[row, record] for row in rows]}
    text = json.dumps(value, indent=indent, ensure_ascii=bool(seed % 2))
    lossless(json.dumps({"text": text}) if inside_a_string else text)


def test_rows_and_constants():
    rows = [{"id": n, "state": "open", "user": {"name": f"u{n}"}} for n in range(12)]
    assert lossless(json.dumps(rows, indent=2)).startswith(
        '[12 JSON objects like {"id":…,"state":"open","user":{"name":…}}, shown as rows:\nid,user.name\n0,"u0"\n'
    )


def test_a_wide_record_names_its_fields():
    rows = [{f"count{n}": n * row for n in range(40)} | {"note": "the same in every record " * 6} for row in range(40)]
    assert '\n{"count1":2,"count2":4,' in lossless(json.dumps(rows))


@pytest.mark.parametrize(
    ("item", "kept"),
    [
        ('{"a": N, "a": 2, "b": 3}', '"a":7,"a":2'),
        ('{"a": "[1, 2]", "n": N}', '"[1, 2]"'),
        ('{"a": {"b": N}, "a.b": N}', 'a.b,"a.b"'),
        ('{"a": 1.50, "b": -0, "c": 1E3, "n": N}', "1.50"),
        ('{"a": N' + "9" * 5000 + ', "n": N}', "9" * 5000),
        ('{"a": "\\ud800\\u0000", "n": N}', "\\ud800\\u0000"),
    ],
    ids=["same key twice", "string", "dotted key", "spelling", "huge integer", "lone surrogate"],
)
def test_nothing_is_lost_from_awkward_json(item, kept):
    assert kept in lossless("[" + ", ".join(item.replace("N", str(n)) for n in range(1, 15)) + "]")


def test_the_check_can_fail():
    original = json.dumps(orders(random.Random(0), 9))
    (view,) = views(JsonFolder(), original, omit=False)
    text, pieces = view.text, values.pieces(original)
    assert decoding.restores(text, pieces)
    assert not decoding.restores(text.replace("id,city", "city,id"), pieces)
    assert not decoding.restores(text.replace("depot", "shop", 1), pieces)


@pytest.mark.parametrize(
    "value", [{"numbers": list(range(22))}, [f"src/app/module_{n}.py" for n in range(30)], {"comment": "word " * 52}]
)
def test_what_is_too_small_to_fetch_is_shown(value):
    assert not fold(json.dumps(value, indent=2)).omits


def test_an_omission_is_counted_in_place():
    names = [f"customer-{n:04} of the northern district, second ledger, " + "carried over " * 8 for n in range(120)]
    view = fold(json.dumps({"total": 120, "names": names, "next_cursor": "abc"})).text
    gaps = [int(part.split(": ")[1].split()[0]) for part in view.split("[infold")[3:]]
    assert view.count('"customer-') + sum(gaps) == 120
    assert '"next_cursor":"abc"' in view


FORMS = {
    "array": json.dumps,
    "nested": lambda rows: json.dumps({"data": {"items": [{"order": [row]} for row in rows]}}, indent=2),
    "map": lambda rows: json.dumps(dict(enumerate(rows))),
    "lines": lambda rows: "".join(json.dumps(row) + "\n" for row in rows),
    "crlf": lambda rows: "\ufeff" + "".join(json.dumps(row) + "\r\n" for row in rows),
    "stray": lambda rows: "".join(json.dumps(row) + "\n" + "retrying\n" * (n % 50 == 0) for n, row in enumerate(rows)),
    "string": lambda rows: json.dumps({"content": [{"type": "text", "text": json.dumps(rows, indent=2)}]}),
    "repr": repr,
    "object repr": lambda rows: f"content=[Text(text={json.dumps(rows, indent=2)!r})] isError=False",
    "cut": lambda rows: json.dumps({"items": rows * 2}, indent=2)[: len(json.dumps({"items": rows}, indent=2)) + 30],
    "middle": lambda rows: json.dumps(rows[:9])[:-25] + "…900 tokens truncated…" + json.dumps(rows[:1] + rows)[30:],
}


@pytest.mark.parametrize("form", FORMS)
def test_a_planted_record_stays_in_view(form):
    for seed, oddity in enumerate([*ODDITIES, {"refund": True}, {"total": None}]):
        pick = random.Random(seed)
        rows = orders(pick, 400)
        planted = pick.choice(rows)
        planted |= oddity
        text = FORMS[form](rows)
        folded = fold(text)
        assert folded.omits
        assert len(folded.text) < len(text) / 4
        assert f'"{planted["id"]}"' in folded.text, oddity


@pytest.mark.parametrize("form", FORMS)
def test_every_form_has_a_lossless_view_that_is_not_folded_again(form):
    for count in (15, 80):
        text = FORMS[form](orders(random.Random(1), count))
        folded = fold(text, omit=False)
        assert len(folded.text) < len(text) * 0.8
        assert not folded.omits
        assert fold(folded.text).text == folded.text


def test_one_odd_string_among_a_thousand():
    names = [f"worker-{n}.eu.internal" for n in range(1000)]
    names[613] = "db-primary.us.internal"
    assert "db-primary" in fold(json.dumps(names)).text


def test_the_request_the_call_and_hints_choose_rows_and_fields():
    rows = orders(random.Random(2), 600)
    text = json.dumps(rows)
    assert rows[300]["id"] not in fold(text).text
    assert rows[300]["id"] in fold(text, f"What became of {rows[300]['id']}?").text
    assert rows[300]["id"] in fold(text, command=f"./orders --near {rows[300]['id']}").text
    assert len(fold(text, hint=Hint(detail=3)).text) > 1.5 * len(fold(text).text)
    assert not fold(text, hint=Hint(detail=float("inf"))).omits


def test_boilerplate_goes_before_any_record_does():
    def issue(n):
        links = {f"{name}_url": f"https://example.com/issues/{n}/{name}" for name in ("html", "a", "b", "c", "events")}
        return {"number": n, "title": f"Title {n}", "node_id": f"N{n}", "body": f"Step {n} is slow. " * 60} | links

    text = json.dumps([issue(n) for n in range(100, 160)], indent=2)
    view = fold(text).text
    assert all(f'"Title {n}"' in view for n in range(100, 160))
    assert "4 URL fields" in view
    assert "/130/events" not in view
    assert "/130/events" in fold(text, hint=Hint(fields=frozenset({"events_url"}))).text


def test_every_distinct_failure_in_a_json_log_stays():
    pick = random.Random(3)
    failures = [f"{a} {b} went away" for a in ("disk", "peer", "lock", "queue", "cache") for b in "abcdefghij"]
    events = [{"t": n, "level": "info", "msg": f"served {n}"} for n in range(2000)]
    for event in pick.sample(events, 300):
        event |= {"level": "error", "msg": failures[event["t"] % 50]}
    lines = [*map(json.dumps, events)]
    lines.insert(900, "panic: out of memory")
    folded = fold("\n".join(lines))
    assert folded.omits
    assert all(event["msg"] in folded.text for event in events if event["level"] == "error")
    assert "panic: out of memory" in folded.text


def test_gaps_in_json_lines_name_the_right_lines():
    rows = orders(random.Random(4), 300)
    rows[150]["status"] = "lost"
    view = fold("Exit code 1\n" + FORMS["lines"](rows)).text.split("\n")
    at = next(at for at, line in enumerate(view) if line.startswith(f'"{rows[150]["id"]}"'))
    assert view[at - 1].endswith("-151]")
    assert "unfold lines 153-" in view[at + 1]


def test_go_test_events():
    def events(test, outcome, *output):
        lines = [f"=== RUN   {test}\n", *output, f"--- {outcome.upper()}: {test} (0.00s)\n"]
        common = {"Package": "shop", "Test": test}
        return [*({"Action": "output", **common, "Output": line} for line in lines), {"Action": outcome, **common}]

    run = [event for n in range(40) for event in events(f"TestOk{n}", "pass")]
    run += events("TestSum", "fail", "    sum_test.go:9: got 3, ", "want 4\n") + events("TestHang", "pass")[:1]
    assert fold("# shop/bad\nbad.go:3: undefined: x\n" + FORMS["lines"](run)).text.split(": ", 1)[1].split("\n") == [
        "go test -json shown as text: 40 passed, 1 failed, 1 unfinished. Unfold for passing tests and times]",
        "# shop/bad",
        "bad.go:3: undefined: x",
        "--- FAIL: TestSum (0.00s)",
        "    sum_test.go:9: got 3, want 4",
        "--- TestHang: unfinished",
        "",
    ]


@pytest.mark.parametrize("unit", ["[", '{"a":', '[{"a":', "{'", '="', '{"a":"\\'])
def test_hostile_text_passes(unit):
    text = unit * 20_000
    assert fold(text, omit=False).text == text


def test_when_fields_make_way_for_rows_a_failing_row_keeps_its_own():
    rows = [row | {"note": row["note"] * 6} for row in orders(random.Random(5), 130)]
    rows[77]["status"] = "failed"
    view = fold(json.dumps(rows, indent=1)).text
    assert all(row["id"] in view for row in rows)
    assert json.dumps(rows[77], separators=(",", ":")) in view
    assert rows[78]["note"] not in view
    assert f"note: {len({row['note'] for row in rows})} distinct" in view


def test_records_of_many_shapes_are_shown_whole_or_named():
    def model(n):
        return {"type": "object", "properties": {f"f{n}_{k}": {"type": "string", "title": "A"} for k in range(9)}}

    view = fold(json.dumps({f"Model{n}": model(n) for n in range(90)})).text
    assert json.dumps(model(0)["properties"], separators=(",", ":")) in view
    assert all(f'"Model{n}"' in view for n in range(90))
    assert "{}" not in view
