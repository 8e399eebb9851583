"""Edits to the text of settings files, as users really write them."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from infold.agents.install import changes, jsonc
from infold.agents.install.changes import Change
from infold.agents.install.documents import format_of

JSON_CHANGES = [
    Change("s.json", ("env", "URL"), "http://127.0.0.1:1"),
    Change("s.json", ("permissions", "allow"), "unfold", joins_list=True),
    Change("s.json", ("mcp", "infold"), {"command": "C:\\Ünï\\python.exe", "args": ["-m", "infold"]}),
]
TOML_CHANGES = [
    Change("c.toml", ("mcp_servers", "infold"), {"command": "C:\\python.exe", "env": {"A": "b"}, "required": True}),
    Change("c.toml", ("base_url",), "http://127.0.0.1:1"),
    Change("c.toml", ("providers", "corp", "url"), "http://127.0.0.1:2"),
]
DOTENV_CHANGES = [Change(".env", ("URL",), "http://127.0.0.1:1")]
JSON_TEXTS = [
    "",
    "{}",
    "// mine",
    "{ // mine\n}",
    '{"env":{"A":"1"},"permissions":{"allow":["Bash"]}}',
    '/* mine */\r\n{\r\n\t"env": {\r\n\t\t"URL": "https://gateway/é", // mine\r\n\t},\r\n}\r\n',
    '{\n  "permissions": {\n    "allow": [\n      "Bash" // mine\n    ]\n  }, /* mine */ "a": "// no comment"\n}',
    '{"env": {"URL": "a"}, "env": {"URL": "b"}, "permissions": {"allow": [/* mine */]}} // mine',
    '{"permissions": {"allow": ["unfold"]}, "big": 12345678901234567890.50, "\\u0065nv": {}}',
]
TOML_TEXTS = [
    "",
    "# mine",
    "base_url = \"https://gateway\" # mine\n\n[providers.corp]\nurl = 'x'  # mine\n",
    '[mcp_servers.theirs]\r\ncommand = "x" # mine\r\n\r\n[tui]\r\na = 1\r\n[mcp_servers.more]\r\ncommand = "y"',
    'mcp_servers = { theirs = { command = "x" } } # mine\nproviders = { corp = { name = "c" } }\n',
    'mcp_servers.theirs.command = "x"\nproviders.corp.name = "c" # mine\n[tui]\na = 1\n',
    '[mcp_servers.infold] # old\ncommand = "infold"\n[mcp_servers.infold.env]\nX = "1"\n[tui] # mine\na = 1\n',
]
DOTENV_TEXTS = ["", "KEY=1 # mine", "# mine\r\nexport URL = 'https://gateway' # mine\r\nKEY=1\r\n", "URL=\nA=b\n"]
CASES = [
    *((JSON_CHANGES, text) for text in JSON_TEXTS),
    *((TOML_CHANGES, text) for text in TOML_TEXTS),
    *((DOTENV_CHANGES, text) for text in DOTENV_TEXTS),
]


def applied(wanted, text):
    return changes.apply("agent", wanted[0].file, text, wanted)


@pytest.mark.parametrize(("wanted", "text"), CASES)
def test_comments_stay_and_an_untouched_file_comes_back_byte_for_byte(wanted, text):
    edited, record = applied(wanted, text)
    settings = format_of(Path(record.file)).load(edited)
    assert all(changes.holds(settings, change) for change in wanted)
    assert edited.count("mine") == text.count("mine")
    assert edited.count("\r\n") in (0, edited.count("\n"))
    assert changes.undo(edited, [record]) == text


@pytest.mark.parametrize(("wanted", "text"), CASES)
def test_later_edits_stay(wanted, text):
    edited, record = applied(wanted, text)
    format = format_of(Path(record.file))
    restored = changes.undo(format.put(edited, ["later"], "yes"), [record])
    assert format.load(restored) == format.load(text) | {"later": "yes"}
    assert restored.count("mine") == text.count("mine")


def test_a_value_that_the_user_has_changed_is_theirs():
    edited, record = applied(JSON_CHANGES, None)
    edited = jsonc.append(jsonc.put(edited, ["env", "URL"], "https://new"), ["permissions", "allow"], "Bash")
    assert json.loads(changes.undo(edited, [record])) == {
        "env": {"URL": "https://new"},
        "permissions": {"allow": ["Bash"]},
    }


@pytest.mark.parametrize(("wanted", "server"), [(JSON_CHANGES, "mcp"), (TOML_CHANGES, "mcp_servers")])
def test_a_tuned_server_goes_while_it_still_runs_infold(wanted, server):
    edited, record = applied(wanted, "")
    format = format_of(Path(record.file))
    tuned = format.put(edited, [server, "infold", "timeout"], 300)
    assert format.load(changes.undo(tuned, [record])) == {}
    theirs = format.put(tuned, [server, "infold", "command"], "their-own")
    assert format.load(changes.undo(theirs, [record]))[server]["infold"]["command"] == "their-own"


def test_a_tuned_hook_goes_and_the_users_own_stays():
    ours, theirs = ({"hooks": [{"command": command}]} for command in ("infold", "theirs"))
    _, record = applied([Change("s.json", ("start",), ours, joins_list=True)], "{}")
    tuned = {"matcher": "*", "hooks": [{"command": "infold", "timeout": 5}]}
    assert json.loads(changes.undo(json.dumps({"start": [theirs, tuned]}), [record])) == {"start": [theirs]}


def test_a_file_that_infold_made_goes_even_if_its_agent_has_laid_it_out_anew():
    edited, record = applied(JSON_CHANGES, None)
    assert changes.undo(edited, [record]) is None
    assert changes.undo(json.dumps(json.loads(edited)), [record]) is None


def test_the_record_holds_no_copy_of_other_settings():
    _, record = applied(JSON_CHANGES, '{"env": {"KEY": "sk-secret"}, "permissions": {}}')
    assert "sk-secret" not in repr(record)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('// One.\n{\n"a": }', "line 3"),
        ("[]", "a JSON object"),
        ('{"env": "x"}', "env to be a table"),
        ('{"permissions": {"allow": "Bash"}}', "permissions.allow to be a list"),
    ],
)
def test_a_text_that_cannot_take_the_changes_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        applied(JSON_CHANGES, text)


values = st.recursive(
    st.none() | st.integers() | st.text('a/*",}\n\u2028😀', max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('ab/"\\é', max_size=3), inner, max_size=3),
    max_leaves=4,
)


@given(st.dictionaries(st.text("ab/*,}", max_size=3), values, max_size=4), st.sampled_from([None, 0, 2, "\t"]))
def test_any_json_keeps_its_other_settings(settings, indent):
    edited, record = applied(JSON_CHANGES, json.dumps(settings, indent=indent, ensure_ascii=False))
    assert json.loads(changes.undo(edited + " ", [record])) == settings
