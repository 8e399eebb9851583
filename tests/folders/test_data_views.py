"""What views of structured data say about all of it, and that none can misquote it."""

import base64
import json
import random
import re
from collections import Counter
from dataclasses import replace

import pytest
import yaml
from support.structured import context_of, fold

from infold.folders import renderer, verifier
from infold.folders.kinds.data import checking, notation, summaries, values
from infold.folders.kinds.data.json import JsonFolder
from infold.folders.kinds.data.notation import Note
from infold.folders.kinds.data.table import TableFolder
from infold.folders.kinds.data.xml import XmlFolder
from infold.folders.kinds.data.yaml import YamlFolder
from infold.folders.protocol import Section

WORDS = "sign upload fetch verify probe link index bundle stage prune unpack compile".split()  # noqa: SIM905


def sentence(rng, words):
    return " ".join(rng.choices(WORDS, k=words)) + "."


def rules(rng, count, first=0):
    return [
        {
            "name": f"Rule{n}",
            "state": rng.choices(["inactive", "firing", "pending"], [12, 1, 1])[0],
            "code": rng.choice([200, 201, 204, 301, 302, 304, 307, 308]),
            "text": " ".join(sentence(rng, 9) for _ in range(rng.choice([1, 9]))),
        }
        for n in range(first, first + count)
    ]


def groups(rng):
    return {"groups": [{"name": f"g{n}", "size": n, "rules": rules(rng, 15, 15 * n)} for n in range(20)]}


def junit(rng):
    def case(n):
        failure = f"<failure message='wanted {n}'>at step{n}()\nat run{n}()</failure>" if n % 40 == 7 else ""
        return f"<testcase classname='Shop' name='test{n}'>{failure}</testcase>\n"

    return f"<testsuite name='all'>{''.join(map(case, range(200)))}</testsuite>"


def lint(rng):
    def file(n):
        errors = (f"<error line='{n + k}' source='R{k}' message='bad {rng.choice(WORDS)} {k}'/>" for k in range(3))
        return f"<file name='/src/F{n}.java'>{''.join(errors)}</file>\n"

    return f"<checkstyle>{''.join(map(file, range(60)))}</checkstyle>"


def go_test(rng):
    events = []
    for n in range(90):
        test = {"Package": "shop", "Test": f"Test{n}"}
        verdict = "fail" if n % 30 == 4 else "pass"
        printed = [f"    a_test.go:{n}: got {n}\n", f"--- {verdict.upper()}: Test{n} (0.00s)\n"]
        events += [*({"Action": "output", **test, "Output": line} for line in printed), {"Action": verdict, **test}]
    return "\n".join(map(json.dumps, events))


def element(rule):
    return "<rule>" + "".join(f"<{key}>{value}</{key}>" for key, value in rule.items()) + "</rule>\n"


KINDS = {
    "list": (JsonFolder(), lambda rng: json.dumps(rules(rng, 900))),
    "nested": (JsonFolder(), lambda rng: json.dumps(groups(rng), indent=1)),
    "map": (JsonFolder(), lambda rng: json.dumps({rule["name"]: rule for rule in rules(rng, 900)})),
    "lines": (JsonFolder(), lambda rng: "\n".join(map(json.dumps, rules(rng, 900)))),
    "in a string": (JsonFolder(), lambda rng: json.dumps({"text": json.dumps(rules(rng, 900))})),
    "go test": (JsonFolder(), go_test),
    "yaml": (YamlFolder(), lambda rng: yaml.safe_dump({"items": rules(rng, 200)})),
    "xml": (XmlFolder(), lambda rng: f"<rules>{''.join(map(element, rules(rng, 300)))}</rules>"),
    "junit": (XmlFolder(), junit),
    "lint": (XmlFolder(), lint),
    "table": (TableFolder(), lambda rng: "name,n\n" + "".join(f"Rule{n} {sentence(rng, 5)},{n}\n" for n in range(300))),
}


def invented(rows, at, rng):
    rows.insert(at, rows[at].replace("Rule", "Law") if "Rule" in rows[at] else "all is well")


def altered(rows, at, rng):
    digit = rng.choice(list(re.finditer(r"\d", rows[at])))
    rows[at] = f"{rows[at][: digit.start()]}77{rows[at][digit.start() :]}"


def misplaced(rows, at, rng):
    rows.insert(1 if at > len(rows) / 2 else len(rows), rows.pop(at))


@pytest.mark.parametrize("kind", KINDS)
def test_the_verifier_catches_an_invented_altered_or_misplaced_line(kind):
    rng = random.Random(kind)
    folder, make = KINDS[kind]
    text = make(rng)
    section = Section(text, context_of(text), may_omit=True)
    layout = next(iter(folder.fold(section)))
    view = renderer.render(layout, section)
    assert view.fidelity != "lossless"
    assert verifier.fault(view, section, layout, folder.name) == ""

    rows = view.text.split("\n")
    with_data = [at for at, row in enumerate(rows) if at and re.search(r"\d", row) and "[infold" not in row]
    for spoil in (invented, altered, misplaced) * 5:
        spoilt = list(rows)
        spoil(spoilt, rng.choice(with_data), rng)
        assert verifier.fault(replace(view, text="\n".join(spoilt)), section, layout, folder.name), spoil


@pytest.mark.parametrize(
    ("chosen", "is_true"),
    [
        ([{"a": b"1"}, Note("…2 more"), {"a": b"4", "b": "x"}], True),
        ([{"a": b"1"}, Note("…1 more"), {"a": b"4"}], False),
        ([{"a": b"1"}, {"a": b"3"}, Note("…2 more")], False),
        ([{"a": b"1", "c": None}, Note("…3 more")], False),
        ([{"a": b"1", "b": "y"}, Note("…3 more")], False),
    ],
)
def test_a_faithful_writing_of_a_wrong_choice_is_caught_too(chosen, is_true):
    original = values.pieces(json.dumps([{"a": n, "b": "x"} for n in range(1, 5)]))
    assert checking.reads_back(notation.write([chosen]), [chosen], original, 1) == is_true


def awkward_records():
    """Counted fields with odd names and values, in lists, in some records only, and under a repeated key."""
    rows = []
    for n in range(360):
        row = {"id": n * 7919, 'a"; b: c': ["x ×2; y", "z, w"][n % 2], "tags": [{"on": n % 3 == 0}, {"on": None}]}
        row |= {"rare": n % 4} if n % 3 else {}
        rows.append(json.dumps(row)[:-1] + ', "twice": "p", "twice": "q"}')
    return rows


@pytest.mark.parametrize(
    "text",
    [
        "[" + ",".join(awkward_records()) + "]",
        "{" + ",".join(f'"k{n}": {row}' for n, row in enumerate(awkward_records())) + "}",
        "\n".join(row if n % 50 else "retrying" for n, row in enumerate(awkward_records(), 1)),
    ],
    ids=["list", "map", "lines"],
)
@pytest.mark.parametrize(
    ("true", "told"),
    [("", ""), ("×1", "×2"), ("true ×", "false ×"), ('"p" ×', '"r" ×'), ("rare (in ", "rare (in 1")],
)
def test_the_counts_in_a_summary_are_counted_again(text, true, told, monkeypatch):
    of_all = summaries.of_all
    monkeypatch.setattr(summaries, "of_all", lambda *given: of_all(*given).replace(true, told))
    section = Section(text, context_of(text), may_omit=True)
    layout = next(JsonFolder().fold(section))
    assert told in layout.body
    assert bool(verifier.fault(renderer.render(layout, section), section, layout)) == (true != told)


def timings(spell):
    """From 7 to 2100, with the median 1057, and one that is no number."""
    return [{"job": f"job {n} of the night", "took": spell(7 * n) if n else "n/a", "ok": n % 2} for n in range(301)]


def as_csv(rows):
    return "job,took,ok\n" + "".join(",".join(map(str, row.values())) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("folder", "text"),
    [
        (JsonFolder(), json.dumps([row | {"log": f"{n:x}" * 60} for n, row in enumerate(timings(int) * 3)])),
        (JsonFolder(), json.dumps([row | {"log": f"{n:x}" * 60} for n, row in enumerate(timings("{} ms".format) * 3)])),
        (TableFolder(), as_csv(timings(int) * 3)),
        (TableFolder(), as_csv(timings("{}ms".format) * 3)),
    ],
    ids=["numbers", "strings", "table", "table with units"],
)
@pytest.mark.parametrize(
    ("true", "told"),
    [("", ""), (": 7", ": 14"), ("to 2100", "to 2093"), ("to 2100", "to 2101"), ("median 1057", "median 1050"),
     ("and 3 with", "and 2 with"), ("×450", "×451")],
)  # fmt: skip
def test_the_ranges_in_a_summary_are_worked_out_again(folder, text, true, told, monkeypatch):
    of_all = summaries.of_all
    monkeypatch.setattr(summaries, "of_all", lambda *given: of_all(*given).replace(true, told))
    section = Section(text, context_of(text), may_omit=True)
    layout = next(folder.fold(section))
    view = renderer.render(layout, section)
    assert told in view.text
    assert bool(verifier.fault(view, section, layout)) == (true != told)


@pytest.mark.parametrize("seed", range(4))
def test_each_field_of_few_values_is_counted_at_any_depth(seed):
    document = groups(random.Random(seed))
    every = [rule for group in document["groups"] for rule in group["rules"]]
    view = fold(json.dumps({"data": document})).text
    for field in ("state", "code"):
        stated = re.search(rf"rules\.{field} \(300 values\): ([^;\]]*)", view)[1]
        counts = {json.loads(value): int(count) for value, count in re.findall(r"(\S+) ×(\d+)", stated)}
        assert counts == Counter(rule[field] for rule in every)


def test_nested_records_that_the_request_names_stay():
    document = groups(random.Random(3))
    firing = [rule["name"] for group in document["groups"] for rule in group["rules"] if rule["state"] == "firing"]
    view = fold(json.dumps(document), "Which alerts are firing?").text
    assert all(f'"{name}"' in view for name in firing)


def test_a_heading_counts_the_rows_shown_and_all_that_there_are():
    view = fold(json.dumps(rules(random.Random(0), 900))).text
    shown = int(re.search(r"(\d+) of 900 JSON objects", view)[1])
    assert shown == len(re.findall(r'(?m)^"Rule\d+",', view))


def test_what_people_wrote_in_an_issue_and_its_thread_stays_whole():
    rng = random.Random(0)
    body = "\n\n".join(sentence(rng, 40) for _ in range(90))
    comments = [{"author": f"u{n}", "body": " ".join(sentence(rng, 12) for _ in range(12))} for n in range(30)]
    view = fold(json.dumps({"title": "Export", "body": body, "comments": comments})).text
    assert all(paragraph in view for paragraph in body.split("\n\n"))
    assert all(comment["body"] in view for comment in comments)


def test_every_column_of_a_schema_stays():
    fields = [{"column_name": f"field_{n}_{'x' * 40}", "data_type": "text", "is_nullable": "YES"} for n in range(400)]
    table = "column_name,data_type,is_nullable\n" + "".join(",".join(field.values()) + "\n" for field in fields)
    for text in (json.dumps(fields), table):
        view = fold(text).text
        assert all(field["column_name"] in view for field in fields)


@pytest.mark.parametrize("indent", [None, 1])
def test_a_notebook_loses_its_pictures_and_nothing_else(indent):
    pictures = [base64.b64encode(random.Random(n).randbytes(6000)).decode() for n in range(3)]
    outputs = [{"output_type": "display_data", "data": {"image/png": picture}} for picture in pictures]
    text = json.dumps({"cells": [{"source": [f"plot({n})"], "outputs": [outputs[n]]} for n in range(3)]}, indent=indent)
    view = fold(text, command="cat analysis.ipynb").text
    assert re.sub(r"\[infold \w+: unfold line \d+ for image/png as base64\]", lambda _: pictures.pop(0), view) == text
    assert not pictures
    assert fold(text, command="cat analysis.ipynb", omit=False).text == text


def test_a_log_with_a_comma_in_each_line_is_no_table():
    assert "table" not in fold("".join(f"Waiting for the database, attempt {n}\n" for n in range(300))).folders


@pytest.mark.parametrize("spelling", ["{}\n", "{}\r\n", "\n {} ms\n"])
def test_numbers_with_line_breaks_around_them_are_summed_up_on_one_line(spelling):
    text = json.dumps(timings(spelling.format) * 3)
    section = Section(text, context_of(text), may_omit=True)
    layout = next(JsonFolder().fold(section))
    assert re.search(r"took: 7( ms)? to 2100( ms)?, median 1057", layout.body)
    assert verifier.fault(renderer.render(layout, section), section, layout) == ""


def test_a_left_out_field_that_is_null_or_an_object_is_summed_up_as_both():
    rng = random.Random(1)
    tickets = [
        {"id": n, "title": sentence(rng, 12), "owner": {"name": "ab"[n % 2]} if n % 5 else None, "steps": n % 9}
        for n in range(100)
    ]
    text = json.dumps(tickets, indent=4)
    body = next(JsonFolder().fold(Section(text, context_of(text), may_omit=True))).body
    assert "left out of each, unless unusual: owner" in body
    assert "owner (in 20 of them): always null" in body
    assert 'owner.name (in 80 of them): "b" ×40, "a" ×40' in body


def test_each_of_a_few_negative_numbers_is_shown():
    overdrawn = {140: -2, 260: -11, 410: -5}
    accounts = [{"account": f"AC{n}", "balance": overdrawn.get(n, n * 37 % 900)} for n in range(1500)]
    text = json.dumps(accounts, indent=2)
    body = next(JsonFolder().fold(Section(text, context_of(text), may_omit=True))).body
    assert " of 1500 JSON objects" in body
    assert all(f'"AC{n}",{balance}' in body for n, balance in overdrawn.items())
