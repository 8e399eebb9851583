import json

import pytest

from infold import markers
from infold.calls import exits
from infold.folders import router
from infold.folders.protocol import Allowance, Context, Shown
from infold.wire.model import Call

STATUS = Call("1", "exec_command", {"cmd": "git status"})
SOURCE = "".join(f'\tnames[{n}] = "item\\t{n * n}"\n' for n in range(60))


def fold(text, call, shown=()):
    return router.fold(text, Context(markers.id_of(text), call, allowance=Allowance()), shown, router.built_in())


def codex(state="Process exited with code 0", seconds="0.0000", size=2, command=None):
    echo = f"Command: /bin/zsh -lc '{command}'\n" if command else ""
    facts = f"Chunk ID: 17abe0\nWall time: {seconds} seconds\n{state}\nOriginal token count: {size}\n"
    return f"{echo}{facts}Output:\nclean\n"


@pytest.mark.parametrize(
    ("call", "text", "view"),
    [
        (STATUS, codex(), "Exit code 0 (chunk 17abe0)\nclean\n"),
        (STATUS, codex(command="git status"), "Exit code 0 (chunk 17abe0)\nclean\n"),
        (
            STATUS,
            codex("Process exited with code 2", "10.0016", 9000),
            "Exit code 2 (10.0016s, chunk 17abe0, originally 9000 tokens)\nclean\n",
        ),
        (
            Call("1", "write_stdin", {"session_id": 7}),
            codex("Process running with session ID 7", command="make"),
            "Command: /bin/zsh -lc 'make'\nProcess running with session ID 7 (chunk 17abe0)\nclean\n",
        ),
        (Call("1", "exec"), "Script failed\nWall time 0.6 seconds\nOutput:\n", "Script failed (0.6s)\n"),
        (
            Call("1", "apply_patch"),
            '{"output":"Success.\\nM a.go\\n","metadata":{"exit_code":0,"duration_seconds":0.0}}',
            "Exit code 0\nSuccess.\nM a.go\n",
        ),
        (
            Call("1", "Edit", {"file_path": "/repo/a.go"}),
            "The file /repo/a.go has been updated successfully.",
            "The file has been updated successfully.",
        ),
        (
            Call("1", "run_shell_command", {"command": "ls"}),
            "Command: ls\nDirectory: (root)\nOutput: a\nError: (none)\nExit Code: 1\nSignal: (none)\n"
            "Background PIDs: (none)\nProcess Group PGID: 9",
            "Output: a\nExit Code: 1\nProcess Group PGID: 9",
        ),
    ],
)
def test_a_header_loses_only_what_is_stated_elsewhere(call, text, view):
    folded = fold(text, call)
    assert (folded.text, folded.omits, folded.folders) == (view, False, ("wrappers",))
    assert exits.exit_code(view) == exits.exit_code(text)
    assert fold(view, call).text == view


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (Call("1", "Bash", {"command": "cat saved.txt"}), codex()),
        (Call("1", "Edit", {"file_path": "a.go"}), "The file /repo/a.go has been updated successfully."),
        (Call("1", "exec"), '{"chunk_id":"a1","exit_code":0,"signal":9,"output":"x"}'),
        (Call("1", "exec"), '{"chunk_id":"a1","exit_code":0,"output":"cut in the mid'),
    ],
)
def test_anything_else_stays(call, text):
    assert fold(text, call).text == text


def test_a_file_inside_codexs_json_comes_unescaped_and_can_be_referred_to():
    call = Call("1", "exec", {"input": 'text(await tools.exec_command({cmd: "cat names.go"}))'})
    text = json.dumps({"chunk_id": "a1", "wall_time_seconds": 0.5, "exit_code": 0, "output": SOURCE})
    folded = fold(text, call)
    assert folded.text.startswith("Exit code 0 (0.5s, chunk a1)\n")
    assert folded.text.endswith(SOURCE)
    assert not folded.omits
    assert "same as 60 lines" in fold(SOURCE, STATUS, [Shown("k", call, text, folded.text)]).text
