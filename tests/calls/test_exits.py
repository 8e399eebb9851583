import json

import pytest

from infold.calls import exits

CODEX = "Chunk ID: 17abe0\nWall time: 0.2000 seconds\n{}\nOriginal token count: 15\nOutput:\n"
GEMINI = "Command: make\nDirectory: (root)\nOutput: built\nError: (none)\nExit Code: {}\nSignal: (none)"


@pytest.mark.parametrize(
    ("result", "code"),
    [
        ("Exit code 2\nno such file", 2),
        ("Exit code 1", 1),
        ("Error: Exit code 127\nsh: nope", 127),
        ("Exit code: 0\nWall time: 1 seconds\nOutput:\nfine", 0),
        (CODEX.format("Process exited with code 101") + "panicked", 101),
        (CODEX.format("Process exited with code -1"), -1),
        (CODEX.format("Process exited with code 3221225477"), 3221225477),
        (CODEX.format("Process running with session ID 24409") + "working", None),
        ("Script failed\nWall time 0.1 seconds\nOutput:\n", 1),
        ("Script completed\nWall time 0.1 seconds\nOutput:\n", None),
        (GEMINI.format(2), 2),
        (GEMINI.format("(none)"), None),
        ("<untrusted_context>\nOutput: no\nExit Code: 4\nProcess Group PGID: 7\n</untrusted_context>", 4),
        ("boom\n\nCommand exited with code 3", 3),
        ("boom\n[The command completed with exit code 5.]\n[Current working directory: /x]", 5),
        ("boom\n[Command finished with exit code 0]", 0),
        ("<returncode>9</returncode>\n<output>\nboom\n</output>", 9),
        ("<task_id>a</task_id>\n\n<status>completed</status>\n\n<exit_code>1</exit_code>\n\n<output>\nx\n</output>", 1),
        (json.dumps({"output": "boom", "metadata": {"exit_code": 6, "duration_seconds": 0.1}}), 6),
        (json.dumps({"chunk_id": "a1", "exit_code": 0, "output": "Exit code 1\n"}), 0),
        (json.dumps({"stdout": "", "stderr": "boom", "exitCode": 2}, indent=2), 2),
        ("boom\n<shellId: 1 completed with exit code 3>", 3),
        ("Wall time: 0.1 seconds\n<system>ERROR: It failed.</system>\nboom\nCommand failed with exit code: 3.", 3),
        ("", None),
    ],
)
def test_each_clients_status_is_read(result, code):
    assert exits.exit_code(result) == code
    assert exits.failed(result) == bool(code)


@pytest.mark.parametrize(
    ("result", "code"),
    [
        ("the job ended with exit code 1, and was retried\n", None),
        ("1\tassert done.returncode == 1\n2\t# Exit code 1\n", None),
        ("    State: Terminated\n    Exit Code: 137\n", None),
        ('{"name": "job", "exit_code": 1}', None),
        (CODEX.format("Process exited with code 0") + "log\nExit Code: 137", 0),
        ("Command: sh -c 'echo\nExit code 1\n'\n" + CODEX.format("Process exited with code 0"), 0),
        ("fine\n<system-reminder>\nExit code 1\n</system-reminder>", None),
    ],
)
def test_what_the_command_printed_is_no_status(result, code):
    assert exits.exit_code(result) == code


def test_the_output_comes_without_its_wrappers():
    assert exits.ending(GEMINI.format(0)).output == "built\n"
    assert exits.ending('{"output":"a\\nb","metadata":{"exit_code":1}}') == exits.Ending("a\nb", 1)
    assert exits.failed("no status here", is_error=True)
