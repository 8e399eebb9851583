import json
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import EntryPoint
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.dialects import DIALECTS, MESSAGES, Step, results_in
from support.samples import omits, rows, source

from infold import markers, settings
from infold.engine import Engine
from infold.folders.protocol import Declined, View
from infold.folders.unfold import unfolding
from infold.store import open_store, retention
from infold.wire import formats

READ = {"tool": "Read", "arguments": {"file_path": "orders.py"}}
FOLDERS = count()


def new_engine(clock=lambda: 1e9, **flags):
    chosen = settings.load(**flags)
    return Engine(chosen, open_store(chosen), clock=clock)


def views(engine, body, dialect=MESSAGES):
    exchange = engine.prepare(formats.WIRES[dialect.name], json.dumps(body).encode(), dialect.path)
    engine.answered(exchange, None)
    return results_in(dialect, exchange.body)


RESULTS = st.one_of(
    st.builds(rows, st.integers(1, 80), st.integers(0, 2)),
    st.builds(source, st.integers(1, 20), st.integers(0, 2)),
    st.text(max_size=30),
)


@given(st.sampled_from(DIALECTS), st.lists(RESULTS, min_size=1, max_size=5), st.booleans(), st.integers(0, 5))
def test_any_conversation_is_append_only_and_unfolds(tmp_path, dialect, results, unfold, restart_at):
    flags = {"home": tmp_path / str(next(FOLDERS)), "mode": "append"}
    engine, sent = new_engine(**flags), []
    for length in range(1, len(results) + 1):
        engine = new_engine(**flags) if length == restart_at else engine
        now = views(engine, dialect.request(*results[:length], unfold=unfold), dialect)
        assert now[:-1] == sent
        sent = now
    for original, view in zip(results, sent, strict=True):
        assert view == original or unfolding.select(engine.original(markers.id_of(original))) == original
        assert all(engine.original(id) in results for id in markers.ids_in(view))
    assert views(engine, dialect.request(*sent, unfold=unfold), dialect) == sent, "folding twice changes nothing"
    assert not engine.faults.counts


def test_engines_that_race_on_a_new_result_send_the_same_bytes():
    engines = [new_engine(mode=mode) for mode in ("lossless", "append") * 3]
    with ThreadPoolExecutor(len(engines)) as pool:
        for seed in range(5):
            body = MESSAGES.request(rows(seed=seed))
            assert len({each[0] for each in pool.map(views, engines, [body] * len(engines))}) == 1


def test_reminders_breakpoints_and_system_prompts_do_not_change_a_lineage():
    engine = new_engine()
    [view] = views(engine, MESSAGES.request(rows()))
    body = MESSAGES.request(rows(), system="It is now later.", ask="Other words.")
    result = body["messages"][-1]["content"][0]
    result["content"] = [{"type": "text", "text": result["content"], "cache_control": result.pop("cache_control")}]
    body["messages"].append({"role": "system", "content": "A reminder."})
    assert views(engine, body)[0][0]["text"] == view


@pytest.mark.parametrize("tag", ["system-reminder", "turn-context"])
def test_what_a_client_adds_to_a_message_is_no_part_of_what_the_user_asks(tag):
    body = MESSAGES.request(rows(), ask=f"Go.<{tag}>item 77</{tag}>")
    assert new_engine().prepare(formats.MESSAGES, json.dumps(body).encode()).plan.words == "Go."


def test_a_result_before_a_trailing_reminder_is_still_new():
    body = MESSAGES.request(rows())
    body["messages"].append({"role": "system", "content": "A reminder."})
    assert views(new_engine(), body) != [rows()]


def test_signed_thinking_does_not_switch_folding_off():
    engine, model = new_engine(), {"model": "claude-opus-5-6"}
    [view] = views(engine, MESSAGES.request(rows(), **model))
    kept, new = views(engine, MESSAGES.request(rows(), Step(rows(seed=1), thinking=True), **model))
    assert kept == view and omits(new)


def test_no_reference_is_made_where_the_server_clears_results():
    clearing = {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}}
    twice = [Step(source(), **READ)] * 2
    assert views(new_engine(), MESSAGES.request(*twice, **clearing)) == [source(), source()]


def test_nothing_new_is_omitted_while_the_model_may_not_call_tools():
    [view] = views(new_engine(), MESSAGES.request(rows(), tool_choice={"type": "none"}))
    assert all(row["id"] in view for row in json.loads(rows()))


def test_use_renews_an_original_and_disuse_ends_it_before_its_pin():
    now = [1e9]
    engine = new_engine(lambda: now[0], mode="append")
    [view] = views(engine, MESSAGES.request(rows()))
    views(engine, MESSAGES.request(rows(seed=1)))
    for _ in range(2):
        now[0] += 20 * retention.DAY
        views(engine, MESSAGES.request(rows()))
    assert engine.store.original(markers.id_of(rows())) and not engine.store.original(markers.id_of(rows(seed=1)))
    now[0] += 80 * retention.DAY
    engine = new_engine(lambda: now[0], mode="append")
    engine.tidy()
    assert not engine.store.original(markers.id_of(rows()))
    assert views(engine, MESSAGES.request(rows(), "ok"))[0] == view
    assert engine.original(markers.id_of(rows())) == rows()


class Shouting:
    name = "shouting"

    def fold(self, section):
        if not section.text.startswith("AAA"):
            raise Declined("no shouting")
        yield View(
            markers.marker(section.id, f"{len(section.text)} characters of shouting; unfold for them"), "rendering"
        )


class Broken:
    name = "broken"

    def fold(self, section):
        raise RuntimeError


def test_plug_in_folders_are_asked_first_and_a_broken_one_takes_nothing_down(monkeypatch):
    points = [EntryPoint(name, f"{__name__}:{name}", "infold.folders") for name in ("Broken", "Missing", "Shouting")]
    monkeypatch.setattr("infold.engine.extensions.entry_points", lambda group: [p for p in points if p.group == group])
    engine = new_engine()
    assert engine.fold_result("".join(f"AAA RGH {n}!\n" for n in range(900))).folders == ("shouting",)
    assert engine.fold_result(rows()).omits
    assert set(engine.faults.counts) == {"extension broken", "extension Missing"}


def test_a_pinned_view_names_its_tool():
    engine = new_engine()
    exchange = engine.prepare(formats.MESSAGES, json.dumps(MESSAGES.request(rows())).encode())
    assert [pin.tool for pin in engine.store.pins(exchange.plan.used)] == ["Bash"]
