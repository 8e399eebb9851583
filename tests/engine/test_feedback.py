import math

import pytest
from support.billed import Desk, listing, request, unfolding
from support.dialects import MESSAGES, Step, results_in

import infold
from infold import markers
from infold.engine import feedback
from infold.library import session, tool
from infold.policy.feedback import Evidence, advise
from infold.store import retention

DAY = 86_400


def evidence(folds, whole=0, partial=0, query=""):
    gathered = Evidence()
    for n in range(folds):
        gathered.folded("Bash", "json", str(n), 0)
        if n < whole + partial:
            gathered.unfolded(str(n), "" if n < whole or query else "1-9", "" if n < whole else query)
    return gathered


@pytest.mark.parametrize(
    ("folds", "whole", "partial", "detail"),
    [(4, 4, 0, 1), (5, 1, 0, 1), (5, 0, 2, 2), (10, 5, 0, 2), (5, 0, 3, 4), (5, 4, 1, 4), (5, 3, 0, math.inf)],
)
def test_the_thresholds(folds, whole, partial, detail):
    assert advise(evidence(folds, whole, partial), "Bash", "json", 60).hint.detail == detail


def test_old_evidence_fades_so_that_a_tool_recovers():
    bad = evidence(10, whole=10)
    assert [advise(bad, "Bash", "json", days * DAY).hint.detail for days in (5, 10)] == [math.inf, 1]
    for n in range(20):
        bad.folded("Bash", "json", f"later {n}", 10 * DAY)
    assert advise(bad, "Bash", "json", 10 * DAY).reason == "16% of 24 recent folds were fetched"
    bad.forget_old(100 * DAY)
    assert bad == Evidence()


def test_queried_fields_are_kept():
    advice = advise(evidence(2, partial=2, query="status:error region=eu timeout"), "Bash", "json", 0)
    assert advice.hint.fields == {"status", "region"}
    assert advice.queries == ("status:error region=eu timeout",)


def only_hint(engine):
    [advice] = feedback.hints(engine.store, engine.clock())
    return advice


def test_through_requests_whole_unfolds_stop_omitting_for_new_results_only():
    desk = Desk(mode="append")
    results = [step for n in range(5) for step in (listing(n), unfolding(listing(n)))]
    desk.play(results)
    before = results_in(MESSAGES, desk.sent)
    other = Step(listing(9).result, "mcp__db__query")
    rows = [desk.send(request(*results, listing(8))), desk.send(request(*results, listing(8), other))]
    assert results_in(MESSAGES, desk.sent)[:-2] == before
    assert [act.omits for row in rows for act in row.acts] == [False, True]
    feedback.reset(desk.engine.store, desk.now)
    desk.send(request(), after=100)
    assert desk.send(request(listing(7))).acts[0].omits


def test_an_unfold_counts_once_though_the_tool_a_request_and_its_retry_all_report_it():
    desk = Desk()
    desk.play([listing(1)])
    asked = unfolding(listing(1), query="status:error")
    tool.answer(desk.engine, asked.arguments)
    for results in [asked], [asked], [asked, "ok"]:
        desk.send(request(listing(1), *results))
    advice = only_hint(desk.engine)
    assert (advice.tool, advice.folds, advice.whole, advice.partial, advice.fields) == ("Bash", 1, 0, 1, ("status",))


@pytest.mark.parametrize(
    ("later", "reruns"),
    [([listing(1)], 1), (["edited", listing(1)], 0), ([Step("still running", arguments=listing(1).arguments)], 0)],
    ids=["at once", "after other work", "polling"],
)
def test_running_the_same_call_again_right_after_a_fold_is_a_fetch(later, reruns):
    desk = Desk()
    desk.play([listing(1), *later])
    assert only_hint(desk.engine).reruns == reruns


def test_an_original_that_goes_unread_is_a_success():
    desk = Desk()
    desk.play([listing(n) for n in range(5)])
    retention.purge(desk.engine.store, desk.now + 1, everything=False)
    _, failed = tool.answer(desk.engine, {"id": markers.id_of(listing(0).result)})
    assert failed
    assert only_hint(desk.engine).reason == "0% of 5 recent folds were fetched"


def test_lone_folds_learn_from_unfolds_that_another_process_answers():
    def fold(n):
        return infold.fold(listing(n).result, tool="Bash", arguments=listing(n).arguments)

    usual, server = fold(0), Desk().engine
    for n in range(1, 6):
        fold(n)
        tool.answer(server, {"id": markers.id_of(listing(n).result), "lines": "1-20"})
    fold(6)
    assert only_hint(session.engine()).effect == "shows much more"
    assert len(fold(0)) > len(usual)


def test_the_librarys_unfold_and_a_lone_rerun_count():
    for n in 1, 2, 2:
        infold.fold(listing(n).result, tool="Bash", arguments=listing(n).arguments)
    infold.unfold(markers.id_of(listing(1).result))
    advice = only_hint(session.engine())
    assert (advice.folds, advice.whole, advice.reruns) == (2, 1, 1)


def test_the_usual_request_touches_no_note(monkeypatch):
    desk = Desk(mode="append", keep_warm=True, manage_cache=True)
    desk.play([listing(1), "ok"])
    for name in "note", "amend", "rows":
        monkeypatch.setattr(type(desk.engine.store), name, lambda *_: pytest.fail("the store was asked"))
    desk.send(request(listing(1), "ok", "done" * 200), after=1)
