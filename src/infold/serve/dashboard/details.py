"""The page behind the search box and behind most links: the one thing that an id names, or else a search."""

import re
from collections import defaultdict
from itertools import islice
from typing import Any

from infold.policy.ledger import Row
from infold.serve.dashboard import charts, conversations, decisions, lookup, notices, pages, search, sums, texts
from infold.serve.dashboard.decisions import Decided
from infold.serve.dashboard.visit import Page, Visit

_ACTS_PER_CALL = 4
_NAMED_RESULTS = 6  # How many results a search lists for their tool, file or command,
_NAMES_EXAMINED = 2000  # from among so many of the latest. The Results page goes through them all.
# A word of as many letters as an id, such as "authentication", is taken for a word.
_LOOKS_LIKE_ID = re.compile(r"(?=.*\d)([0-9a-z]{14}|[0-9a-f]{16}|[0-9a-f]{32})", re.IGNORECASE)


def inspect(visit: Visit) -> Page:
    try:
        found = visit.found()
    except lookup.NotFound as absent:
        return _search(visit, absent)
    if isinstance(found, lookup.Result):
        return "result", _result(visit, found)
    if isinstance(found, lookup.Replacement):
        return "checkpoint", _checkpoint(visit, found)
    if isinstance(found, Row):
        return "request", _request(visit, found)
    return "conversation", _conversation(visit, found)


def _search(visit: Visit, absent: lookup.NotFound) -> Page:
    sought = visit.query.get("id", "").strip()
    if lookup.has_marker(sought):
        raise absent
    skipped = visit.number("after", 0)
    findings = search.search(visit.store, sought, skipped)
    if _LOOKS_LIKE_ID.fullmatch(sought) and not findings.hits and findings.searched == findings.total:
        raise absent
    about = " ".join(search.terms_of(sought))
    named: list[Decided] = []
    if not skipped:
        matching = decisions.newest(visit.store, decisions.Filter(view="all", about=about), _NAMES_EXAMINED)
        named = list(islice(matching, _NAMED_RESULTS))
    hit = [each.decided for each in findings.hits if each.decided]
    rows = [each.row for each in named + hit if each.row]
    titles = visit.store.titles(row.conversation for row in rows)
    return "search", {"sought": sought, "about": about, "findings": findings, "named": named, "titles": titles}


def _result(visit: Visit, result: lookup.Result) -> dict[str, Any]:
    view = result.chosen.view if result.chosen else None
    return {
        "result": result,
        "original": texts.original(result.original, view, visit.number("line", 0)),
        "view": texts.view(view),
        "titles": visit.store.titles(each.row.conversation for each in result.decided if each.row),
    }


def _checkpoint(visit: Visit, replacement: lookup.Replacement) -> dict[str, Any]:
    record = replacement.checkpoint.text
    return {
        "replacement": replacement,
        "history": texts.original(replacement.history, record, visit.number("line", 0)),
        "record": texts.view(record),
        "notices": notices.of_request(replacement.row) if replacement.row else [],
    }


def _request(visit: Visit, row: Row) -> dict[str, Any]:
    return {
        "row": row,
        "notices": notices.of_request(row),
        "decided": list(decisions.with_pins(visit.store, decisions.of_rows([row]))),
    }


def _conversation(visit: Visit, rows: list[Row]) -> dict[str, Any]:
    id = rows[0].conversation
    whole = sums.of(rows, visit.ledger.price_of)
    numbers = {row.id: number for number, row in enumerate(rows, 1)}
    page = visit.paged(reversed(rows))
    decided: dict[str, list[Decided]] = defaultdict(list)  # By request.
    shown = (Decided(act, row.time, row) for row in page["listed"] for act in row.acts[:_ACTS_PER_CALL])
    for each in decisions.with_pins(visit.store, shown):
        assert each.row
        decided[each.row.id].append(each)
    return page | {
        "sums": whole,
        "unit": visit.unit(whole.report.total),
        "about": whole.conversations[id],
        "title": visit.store.titles([id]).get(id, ""),
        "began": rows[0].time,
        "chart": charts.context(rows),
        "prefixes": pages.prefixes(whole.report.bill),
        "checkpointed": list(conversations.first_calls_after_checkpoints(rows).values()),
        "numbers": numbers,
        "decided": decided,
    }
