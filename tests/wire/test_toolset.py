"""Only infold's own unfold tool, really callable, counts as a way back."""

import json

import pytest

import infold
from infold.wire import formats
from infold.wire.request import read

OURS = infold.unfold_tool()
NAME = "mcp__infold__unfold"
LOADED = OURS | {"name": NAME}
DEFERRED = LOADED | {"defer_loading": True}
SEARCH = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
TAKES_ID = {"type": "object", "properties": {"id": {"type": "string"}}}


def offers(tools, *messages):
    body = {"tools": tools, "messages": [{"role": "user", "content": "Go."}, *messages]}
    return read(formats.MESSAGES, json.dumps(body).encode()).offers_unfold


def change(kind, **tool):
    tool = tool or {"type": "tool_reference", "name": NAME}
    return {"role": "system", "content": [{"type": kind, "tool": tool}]}


@pytest.mark.parametrize("name", ["unfold", "mcp__px__unfold", "mcp_px_unfold", "px_unfold", "px.unfold"])
def test_our_definition_counts_under_any_prefix(name):
    assert offers([OURS | {"name": name}])


@pytest.mark.parametrize("tool", [{"name": "unfold"}, {"name": NAME, "input_schema": TAKES_ID}])
def test_a_shortened_definition_counts_by_its_name(tool):
    assert offers([tool])


@pytest.mark.parametrize(
    "tool",
    [
        OURS | {"name": "preunfold"},
        OURS | {"name": "unfold_all"},
        {"name": "sheet_metal_unfold"},
        {"name": "mcp__outline__unfold", "description": "Expands a node.", "input_schema": TAKES_ID},
        {"name": "unfold", "description": "Expands a node.", "input_schema": TAKES_ID},
        {"name": "protein_unfold", "input_schema": {"properties": {"sequence": {}}}},
        {"name": "unfold", "type": "server_tool_20260101"},
    ],
)
def test_someone_elses_tool_does_not_count(tool):
    assert not offers([tool])


def test_a_deferred_tool_counts_only_if_something_can_load_it():
    found = {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "tool_reference", "tool_name": NAME}]}
    assert not offers([DEFERRED])
    assert offers([DEFERRED, SEARCH])
    assert offers([DEFERRED, {"name": "ToolSearch"}])
    assert offers([DEFERRED], change("tool_addition"))
    assert offers([DEFERRED], {"role": "user", "content": [found]})
    assert not offers([], {"role": "user", "content": [found]})


def test_the_last_change_to_the_tool_decides():
    defined = change("tool_addition", type="tool_definition", definition=LOADED)
    assert not offers([LOADED], change("tool_removal"))
    assert offers([LOADED], change("tool_removal"), change("tool_addition"))
    assert offers([], defined)
    assert not offers([], defined, change("tool_removal"))


def test_a_deferred_tool_on_responses_needs_a_search_too():
    def offers_there(*tools):
        return read(formats.RESPONSES, json.dumps({"tools": tools, "input": "Go."}).encode()).offers_unfold

    deferred = infold.unfold_tool("responses") | {"defer_loading": True}
    assert not offers_there(deferred)
    assert offers_there(deferred, {"type": "tool_search"})
