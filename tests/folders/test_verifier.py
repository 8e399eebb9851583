"""The verifier accepts every folder's views, and catches an invented, altered or misplaced line in each kind."""

import base64
import random
import re
from dataclasses import replace
from functools import cache

import pytest
from support.line_outputs import FOLDERS, ID, LOG, NAMES, SAMPLES, lines, section

from infold import markers
from infold.folders import renderer, verifier
from infold.folders.layouts import Entry, Group, Regrouping, Whole
from infold.folders.protocol import View

INVENTED = "The zebra service was restarted 7431 times"
SENTENCES = [f"Passage {n} says that the team which {NAMES[n % 100]} will move to floor {n}." for n in range(1500)]
BLOB = base64.b64encode(random.Random(0).randbytes(9000)).decode()
KINDS = {kind: sample for kind, sample in SAMPLES.items() if sample[0] != "terminal"} | {
    "table": ("table", lines(["id,job,rows", *(f"{n},{NAMES[n % 100]},{n * 37 % 900}" for n in range(500))])),
    "prose": (
        "prose",
        lines(
            f"{NAMES[n % 100]} and {NAMES[n // 15]} both hold, we think. {text}\n" for n, text in enumerate(SENTENCES)
        ),
    ),
    "page": ("html", "<html><body>" + "".join(f"<p class='a'>{text}</p>" for text in SENTENCES[:80]) + "</html>"),
    "blob": ("blob", lines(["fetching the logo", f"logo = {BLOB} (cached)", "fetching the font", BLOB, "all done"])),
    "long line": ("log", LOG + "09:59:59 reply [" + '"row",' * 900 + '"KeyError: 7",' + '"row",' * 900 + "]\n"),
}


@cache
def offers(kind):
    name, text = KINDS[kind]
    given = section(text, first_line=7)
    layouts = [layout for layout in FOLDERS[name].fold(given) if not isinstance(layout, Whole)]
    assert layouts
    return name, given, layouts


def altered(text, pick):
    word = pick.choice(list(re.finditer(r"[^\W_]+", text.partition("[infold")[0])))
    return f"{text[: word.start()]}zebra9{text[word.end() :]}"


def spoil_text(text, how, pick):
    rows = text.split("\n")
    quoted = [
        index for index, row in enumerate(rows) if re.search(r"[^\W\d_]{2}", row) and not row.startswith("[infold")
    ]
    index = pick.choice(quoted)
    if how == "invented":
        rows.insert(index, INVENTED)
    elif how == "altered":
        rows[index] = altered(rows[index], pick)
    else:
        other = pick.choice([other for other in quoted if rows[other] != rows[index]])
        rows[index], rows[other] = rows[other], rows[index]
    return "\n".join(rows)


def spoil_regrouping(layout, how, pick):
    """A regrouping is checked as data, since its text does not say which line each quotation is from."""
    groups = [part for part in layout.parts if isinstance(part, Group) and part.entries]
    rows = {index: list(part.entries) for index, part in enumerate(layout.parts) if part in groups}
    entries = rows[pick.choice(list(rows))] if rows else list(layout.parts)
    index = pick.randrange(len(entries))
    entry = entries[index]
    if how == "invented":
        entries[index] = Entry((INVENTED,), entry.sources)
    elif how == "altered":
        entries[index] = replace(entry, quotes=(*entry.quotes[:-1], entry.quotes[-1] + "9"))
    elif len(rows) > 1:  # It goes under another title.
        other = pick.choice([each for each in rows.values() if each is not entries])
        other.append(entries.pop(index))
        other.sort(key=lambda entry: entry.sources[-1])
    else:
        entries[index - 1], entries[index] = entry, entries[index - 1]
    if not rows:
        return replace(layout, parts=entries)
    parts = [replace(part, entries=rows[at]) if at in rows else part for at, part in enumerate(layout.parts)]
    return replace(layout, parts=parts)


@pytest.mark.parametrize("how", ["invented", "altered", "misplaced"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_spoilt_line_is_caught(kind, how):
    name, given, layouts = offers(kind)
    for layout in layouts:
        view = renderer.render(layout, given)
        assert verifier.fault(view, given, layout, name) == ""
        for seed in range(10):
            pick = random.Random(seed)
            if isinstance(layout, Regrouping):
                spoilt = spoil_regrouping(layout, how, pick)
                assert verifier.fault(renderer.render(spoilt, given), given, spoilt, name), seed
            else:
                text = spoil_text(view.text, how, pick)
                assert verifier.fault(replace(view, text=text), given, layout, name), seed


@pytest.mark.parametrize("kind", ["log", "tap", "tree", "table", "diff", "watch"])
def test_a_gap_that_names_other_lines_is_caught(kind):
    name, given, layouts = offers(kind)
    view = renderer.render(layouts[0], given)
    for gap in re.finditer(r"(?<=[ ]lines )\d+(?=-)", view.text):
        text = f"{view.text[: gap.start()]}{int(gap[0]) + 1}{view.text[gap.end() :]}"
        assert verifier.fault(replace(view, text=text), given, layouts[0], name)


def test_a_miscounted_heading_is_caught():
    name, given, layouts = offers("log")
    view = renderer.render(layouts[0], given)
    assert verifier.fault(replace(view, text=view.text.replace("of 400 lines", "of 40 lines")), given, layouts[0], name)


def test_a_hit_that_is_both_shown_and_counted_as_hidden_is_caught():
    name, given, (layout, _) = offers("hits")
    first, *rest = layout.parts
    twice = replace(layout, parts=[replace(first, hidden=[*first.hidden, first.entries[0].sources[-1]]), *rest])
    assert "twice" in verifier.fault(renderer.render(twice, given), given, twice, name)


ROWS = LOG.splitlines()
OWN_MARKER = markers.marker(ID, "requests that went well are left out")


def plug_in_fault(rows, fidelity="selection"):
    view = View(lines(rows), fidelity)
    return verifier.fault(view, section(LOG), view, "plug-in")


@pytest.mark.parametrize(
    "rows",
    [
        [ROWS[0], markers.gap(ID, 2, 399, "more requests"), ROWS[399]],
        [OWN_MARKER, ROWS[0], markers.gap(ID, 2, 399), ROWS[399]],
        [ROWS[0], markers.gap(ID, 2, 9), ROWS[9], OWN_MARKER, ROWS[399]],
        [OWN_MARKER, ROWS[300], ROWS[5]],
        [OWN_MARKER, "api (+398)", '{"GET /items/7", "took=27ms"}'],
    ],
    ids=["gaps", "a heading", "a marker with no range", "regrouped", "fields"],
)
def test_a_plug_ins_true_selection_is_accepted(rows):
    assert plug_in_fault(rows) == ""


@pytest.mark.parametrize(
    "rows",
    [
        [OWN_MARKER, ROWS[0], INVENTED, markers.gap(ID, 2, 400)],
        [OWN_MARKER, ROWS[0].replace("200", "500")],
        [OWN_MARKER, ROWS[0], markers.gap(ID, 2, 399), ROWS[7]],
        [OWN_MARKER, '{"GET /items/7", "took=999ms"}'],
    ],
    ids=["invented", "altered", "misplaced", "an altered field"],
)
def test_an_unfamiliar_marker_does_not_excuse_a_plug_in(rows):
    assert plug_in_fault(rows)


def test_a_plug_ins_rendering_may_use_its_own_words_but_not_name_missing_lines():
    assert plug_in_fault(["All requests went well.", markers.gap(ID, 1, 400)], "rendering") == ""
    assert plug_in_fault(["All requests went well.", markers.gap(ID, 1, 500)], "rendering")
