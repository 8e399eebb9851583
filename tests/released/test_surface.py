"""Promise: programs keep working. The list is in docs/reference.md. If a test here fails, mend the code."""

import pytest
from released import apis, goldens, surface
from released.conversations import CASES
from released.session import Session
from released.surface import lost


def test_names_and_signatures():
    assert lost(goldens.fixed("python"), surface.python(surface.all_names)) == []


@pytest.mark.parametrize(("module", "name"), surface.ADAPTERS.items())
def test_adapters(module, name):
    assert name in surface.bound_in(module)


def test_commands_and_flags():
    assert lost(goldens.fixed("commands"), surface.commands()) == []


def test_settings_and_their_defaults():
    assert lost(goldens.fixed("settings"), surface.settings()) == []


def test_routes_entry_points_observers_and_json_fields(tmp_path):
    released, today = goldens.fixed("session"), Session(tmp_path).describe()
    assert lost(released, today) == []
    # Even an addition would change the prefix that thinking is signed over.
    assert today["mcp unfold"] == released["mcp unfold"]


def test_ids_markers_folder_names_and_the_unfold_tool():
    assert lost(goldens.fixed("grammar"), goldens.grammar()) == []


@pytest.mark.parametrize("wire", apis.PATHS)
def test_hash_recipes_and_stored_fields(wire, home):
    assert lost(goldens.fixed(f"written/{wire}"), goldens.written(CASES[f"{wire}-first-sight"], home)) == []


def _released(text, lines=None, *, query=""): ...
def _with_more(text="", lines=None, page=1, *, query="", exact=False): ...
def _renamed(original, lines=None, *, query=""): ...
def _moved(text, page=1, lines=None, *, query=""): ...
def _more_required(text, lines=None, *, query="", exact): ...
def _other_default(text, lines=None, *, query="*"): ...


def test_the_comparison_allows_additions_and_nothing_else():
    released = surface.signature(_released)
    assert lost(released, surface.signature(_with_more)) == []
    for broken in _renamed, _moved, _more_required, _other_default:
        assert lost(released, surface.signature(broken)), broken.__name__
