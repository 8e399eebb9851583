import pytest

from infold.calls import reads
from infold.wire.model import Call


def bash(command):
    return Call("1", "Bash", {"command": command})


@pytest.mark.parametrize(
    "command",
    [
        "sed -n '1,240p' skills/deploy/SKILL.md; rg timeout src",
        "grep -v '^#' AGENTS.md",
        "grep -n '' CLAUDE.md | head -50",
        "git diff; cat AGENTS.md",
    ],
)
def test_a_read_of_rules_is_exempt(command):
    assert reads.is_exempt(bash(command))


@pytest.mark.parametrize(
    "command",
    [
        "rg -n timeout skills/deploy/SKILL.md",
        "cat AGENTS.md | grep -i test",
        "git grep deploy -- AGENTS.md",
        "diff old/SKILL.md new/SKILL.md",
        "git diff -- skills/deploy/SKILL.md",
    ],
)
def test_a_search_or_diff_that_names_rules_is_not(command):
    assert not reads.is_exempt(bash(command))


def test_a_read_is_repeated_only_by_one_that_shows_all_of_it():
    first = "Exit code 0\n# Rules\nRun the tests.\n"
    assert reads.is_read_again(first, "# Rules\nRun the tests.\nAnd lint.\n")
    assert not reads.is_read_again(first, "# Rules\nSkip the tests.\n")


@pytest.mark.parametrize(
    "script",
    [
        "[IO.File]::ReadAllLines('res\\a.properties')",
        "[System.IO.File]::readalltext($path)",
        "[IO.File]::ReadLines($path) | Select-Object -First 90",
        "(New-Object System.IO.StreamReader $path).ReadToEnd()",
    ],
)
def test_a_file_read_through_dotnet_is_exact(script):
    assert reads.care_of(Call("1", "shell", {"command": ["pwsh", "-Command", script]}), 9000)[0] == "exact"
