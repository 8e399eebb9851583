import json

import pytest

from infold import markers
from infold.calls import reads
from infold.folders import router
from infold.folders.protocol import Allowance, Context, Shown
from infold.wire.model import Call

SOURCE = "".join(f"def handler_{n}(request):\n\treturn  respond(request, {n})  \n\n" for n in range(300))
CONFIG = json.dumps({"dependencies": {f"package-{n}": f"^1.{n}.0" for n in range(300)}}, indent=2) + "\n"
YAML = "items:\n" + "".join(f"  # step {n}\n  - name: step-{n}\n    run: make {n}\n" for n in range(300))
PAGE = "<!doctype html>\n<html><body>\n" + "".join(f"  <p class='a'>Paragraph {n}</p>\n" for n in range(400))
LOG = "".join(f"2026-01-05 10:{n // 60:02}:{n % 60:02} INFO served request {n} in {n % 7} ms\n" for n in range(900))
HITS = "".join(f"src/package/deep/module_{n // 20}.py:{n + 1}:    call_handler({n})\n" for n in range(80))


def bash(command):
    return Call("c", "Bash", {"command": command})


def codex(*commands):
    calls = ",".join(f"tools.exec_command({{cmd:{json.dumps(command)},workdir:'/a b'}})" for command in commands)
    return Call("c", "exec", {"input": f"const r = await Promise.all([{calls}]); text(r.output)"})


def fold(text, call, shown=()):
    return router.fold(text, Context(markers.id_of(text), call, allowance=Allowance()), shown, router.built_in())


def ways_to_read(path):
    return [
        Call("c", "Read", {"file_path": path}),
        Call("c", "read", {"filePath": path}),
        Call("c", "read_file", {"absolute_path": path}),
        Call("c", "view", {"path": path}),
        Call("c", "str_replace_editor", {"command": "view", "path": path}),
        Call("c", "mcp__files__fetch_one", {"path": path}),
        Call("c", "execute-tool", {"tool_name": "read_file", "params": {"path": path}}),
        Call("c", "shell", {"command": ["bash", "-lc", f"cat {path}"]}),
        bash(f"cat {path}"),
        bash(f"cd /repo && cat -- '{path}' 2>/dev/null"),
        bash(f"cat < {path}"),
        bash(f"git show HEAD~1:{path}"),
        bash(f"sudo docker exec web sh -c 'cat {path}'"),
        bash(f'echo "$(cat {path})"'),
        codex("git status", f"cat {path}"),
    ]


def ways_to_read_a_range(path):
    return [
        Call("c", "Read", {"file_path": path, "offset": 1, "limit": 900}),
        Call("c", "str_replace_editor", {"command": "view", "path": path, "view_range": [1, 900]}),
        bash(f"wc -l {path}; sed -n '1,900p' {path}"),
        bash(f"nl -ba {path} | sed -n 1,900p"),
        bash(f"head -n 900 {path}"),
        bash(f"cat {path} | tail -900"),
        bash(f"awk 'NR<=900' {path}"),
        bash(f"git show main:{path} | head -900"),
        Call("c", "powershell", {"command": f"Get-Content {path} -Tail 900"}),
        codex(f"sed -n '1,900p' {path}\npwd"),
    ]


@pytest.mark.parametrize(
    ("path", "text"),
    [("a/app.py", SOURCE), ("package.json", CONFIG), ("ci.yml", YAML), ("index.html", PAGE), ("notes.xyz", LOG)],
    ids=lambda value: value[:12],
)
def test_source_config_markup_and_unknown_types_stay_exact_however_they_are_read(path, text):
    for call in ways_to_read(path) + ways_to_read_a_range(path):
        assert path in reads.files_read(call), call
        assert fold(text, call).text == text, call


def test_a_log_read_whole_is_folded_but_a_range_of_it_is_exact():
    for call in ways_to_read("logs/app.log"):
        assert fold(LOG, call).omits, call
    for call in ways_to_read_a_range("logs/app.log"):
        assert fold(LOG, call).text == LOG, call


def test_a_numbered_log_is_folded_and_its_gaps_count_the_files_lines():
    numbered = "".join(f"{n:6}\t{line}\n" for n, line in enumerate(LOG.splitlines(), 1))
    folded = fold(numbered, Call("c", "Read", {"file_path": "app.log"}))
    assert folded.omits
    assert "without line numbers" in folded.text.splitlines()[0]
    assert LOG.splitlines()[-1] in folded.text


def test_only_large_json_that_is_not_config_is_data():
    call = bash("cat out/rows.json")
    assert reads.care_of(call, reads.LARGE_JSON)[0] == "open"
    assert reads.care_of(call, reads.LARGE_JSON - 1)[0] == "exact"
    assert reads.care_of(bash("cat tsconfig.json"), 10**6)[0] == "exact"
    assert reads.care_of(bash("cat package-lock.json"), 900)[0] == "open"


@pytest.mark.parametrize(
    "call",
    [
        bash("for f in *.yml; do cat $f; done"),
        bash("find . -name '*.yml' -exec cat {} +"),
        bash("ls *.yml | xargs cat"),
        bash("grep -A900 items ci.yml"),
        bash("python -c \"print(open('ci.yml').read())\""),
        bash("curl -s https://raw.example.org/o/r/main/ci.yml"),
        bash("cat app.log ci.yml"),
        Call("c", "exec", {"input": "for (const cmd of ['cat ci.yml']) text(await tools.exec_command({cmd}))"}),
        Call("c", "mcp__hub__get_file_contents", {"owner": "o"}),
        Call("c", "write_stdin", {"session_id": 1, "chars": "cat ci.yml\n"}),
    ],
    ids=str,
)
def test_indirect_reads_stay_exact(call):
    assert fold(YAML, call).text == YAML


@pytest.mark.parametrize("call", [bash("./show.sh"), Call("c", "mcp__x__frobnicate", {}), Call()], ids=str)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_source_from_an_unknown_tool_stays_exact(call, ending):
    text = SOURCE.replace("\n", ending)
    assert fold(text, call).text == text


def test_in_a_chain_the_hits_are_grouped_and_the_file_is_not_touched():
    folded = fold(CONFIG + HITS, bash("cat package.json && rg -n call_handler src"))
    assert folded.text.startswith(CONFIG)
    assert "search" in folded.folders


def test_a_file_of_hits_is_not_taken_for_the_search_chained_to_it():
    assert fold(HITS, bash("cat expected.txt; rg -n absent src")).text == HITS


@pytest.mark.parametrize(
    "call",
    [
        *(
            Call("c", name, {})
            for name in ("Skill", "Task", "Agent", "AskUserQuestion", "wait_agent", "activate_skill")
        ),
        *(Call("c", name, {}) for name in ("mcp__infold__unfold", "infold_unfold", "ask_user", "request_user_input")),
        *ways_to_read("AGENTS.md"),
        *ways_to_read_a_range(".codex/skills/ship/SKILL.md"),
        Call("c", "Read", {"file_path": r"C:\repo\.cursor\rules\style.md"}),
    ],
    ids=str,
)
def test_instructions_lose_nothing_even_when_repeated(call):
    assert reads.is_exempt(call)
    assert fold(LOG, call, [Shown("k", call, LOG, LOG)]).text == LOG


@pytest.mark.parametrize(
    ("call", "changed"),
    [
        (Call("c", "Edit", {"file_path": "a.py", "old_string": "x", "new_string": "y"}), ("a.py",)),
        (Call("c", "NotebookEdit", {"notebook_path": "a.ipynb"}), ("a.ipynb",)),
        (Call("c", "write_file", {"file_path": "a.py", "content": ""}), ("a.py",)),
        (Call("c", "str_replace_editor", {"command": "create", "path": "a.py"}), ("a.py",)),
        (Call("c", "apply_patch", {"input": "*** Begin Patch\n*** Update File: a\n*** Add File: b\n"}), ("a", "b")),
        (Call("c", "exec", {"input": 'tools.apply_patch("*** Begin Patch\\n*** Update File: a.py\\n@@")'}), ("a.py",)),
        (bash("sed -i '' -e 's/a/b/' a.py b.py"), ("a.py", "b.py")),
        (bash("cat > a.py <<'END'\ncat b.py > c.py\nEND"), ("a.py",)),
        (bash("make 2>&1 >/dev/null | tee -a build.log"), ("build.log",)),
        (bash("echo 'a > b' >> notes"), ("notes",)),
    ],
    ids=str,
)
def test_files_changed(call, changed):
    assert reads.files_changed(call) == changed
    assert reads.files_read(call) == ()


@pytest.mark.parametrize("command", ["pytest tests/a.py | tail -50", "git show HEAD", "rg -n 'cat a' src", "ls a.py"])
def test_naming_a_file_or_cutting_output_is_not_a_read(command):
    assert reads.care_of(bash(command), 5000)[0] == "open"


def test_command_of():
    assert reads.command_of(codex("ls", "cat 'a \"b\"'")) == "ls\ncat 'a \"b\"'"
    assert reads.command_of(Call("c", "shell", {"command": ["cat", "a b"]})) == "cat 'a b'"
    assert reads.command_of(Call("c", "str_replace_editor", {"command": "view", "path": "a"})) is None


@pytest.mark.parametrize(
    "odd", ['cat "', "$(" * 5000, "<<", "\\", "cat \0 \ud800", "| > <", "sed", "git show", "grep -e"]
)
def test_broken_commands_and_odd_arguments_do_not_raise(odd):
    for call in (bash(odd), codex(odd), Call("c", odd, {"path": [odd, None, {}], "command": 3, "input": odd})):
        assert reads.care_of(call, 1)[0] in ("exact", "open")


@pytest.mark.parametrize(
    "command",
    ["tr -d x < a.yml", "iconv -f latin1 a.yml", "svn cat a.yml", "unzip -p a.zip a.yml", "tar -xzOf a.tgz a.yml"],
)
def test_a_file_printed_by_a_filter_or_from_an_archive_is_exact(command):
    assert reads.care_of(Call("c", "Bash", {"command": command}), 50_000)[0] == "exact"


RECORDS = "".join(f"- name: service-{n}\n  image: registry/app:{n}\n  replicas: 2\n" for n in range(300))


@pytest.mark.parametrize(
    "command",
    [
        "sort -s -k 9 {}",
        "sort -srk 9 {}",
        "dd if={} status=none",
        "tee < {}",
        "cp {} /dev/stdout",
        "envsubst < {}",
        "gzip -dc {}.gz",
        "xzcat {}.xz",
        "paste {}",
        'while IFS= read -r line; do echo "$line"; done < {}',
        "never-heard-of --plain {}",
    ],
)
@pytest.mark.parametrize(
    ("path", "text"), [("stack.yml", RECORDS), ("package.json", CONFIG), ("a.html", PAGE)], ids=lambda value: value[:12]
)
def test_config_and_markup_stay_exact_through_any_program_that_prints_them(command, path, text):
    assert fold(text, bash("./show.sh")).text != text
    assert fold(text, bash(command.format(path))).text == text


@pytest.mark.parametrize(
    "command",
    ["./run | sort -rk 2 | uniq -c", "sort app.log", "gzip -dc app.log.gz", "dd if=app.log", "./up -f stack.yml"],
)
def test_a_log_is_still_folded_after_a_filter_or_beside_a_config_file(command):
    assert fold(LOG, bash(command)).omits


@pytest.mark.parametrize(
    "command", ["git diff --color-words", "git log --graph -p", "git range-diff a...b", "git difftool -y", "sdiff a b"]
)
def test_a_diff_whose_changed_lines_have_no_sign_is_exact(command):
    assert reads.care_of(bash(command), 50_000)[0] == "exact"


@pytest.mark.parametrize("first", [" a", "- a list's item"])
def test_a_word_diffs_changes_are_not_called_unchanged(first):
    rows = [f"    size_{n}: {'[-1-]{+2+}' if n % 9 == 0 else 1} for the pool\n" for n in range(200)]
    text = f"diff --git a/c b/c\n--- a/c\n+++ b/c\n@@ -1,201 +1,201 @@\n{first}\n{''.join(rows)}"
    assert fold(text, bash("./review.sh")).text.count("[-1-]{+2+}") == 23
