"""Each starter check fails on the untouched folder, and passes on a solution worked out from the folder alone."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from infold import tokens
from infold.measure.trials import starter
from infold.measure.trials.starter.scene import Wrong


def run(*words):
    done = subprocess.run([sys.executable, "-S", *words], capture_output=True, text=True)
    return done.stdout + done.stderr


def read(name):
    return Path(name).read_text()


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)


def edit(name, pattern, replacement):
    write(name, re.sub(pattern, replacement, read(name)))


def closures():
    return [re.search(r"At (\w+) [^.]*sent home", read(file))[1] for file in sorted(Path("reports").iterdir())]


def failing_tests():
    edit("fees.py", "// 1000", "// 100")
    assert "FAILED (failures=1)" in run("-B", "-m", "unittest")
    edit("fees.py", "amount - ", "amount + ")


def merge_conflict():
    edit("charges.py", r"(?m)^[<=>]{7}.*\n", "")


def edit_after_reread():
    before = read("quotas.toml").splitlines()
    run("sync.py")
    lines = zip(before, read("quotas.toml").splitlines(), strict=True)
    write("quotas.toml", "\n".join(new if old == new else f"limit = {2 * int(new.split()[-1])}" for old, new in lines))


def rename_everywhere():
    for file in Path("app").iterdir():
        edit(file, r"\bfetch_rows\b", "read_rows")


def exact_whitespace():
    edit("Makefile", r"(release_notes:.*\n.*--level )2", r"\g<1>9")


def cite_a_line():
    lines = enumerate(read("billing.py").splitlines(), start=1)
    return [number for number, line in lines if "requests.get" in line and "timeout" not in line]


def cause_in_a_log():
    return re.findall(r"deploy (\w+) applied: db", run("logs.py"))


def rare_warnings():
    return set(re.findall(r"'(\w+)' is deprecated", run("build.py")))


def odd_change_in_a_diff():
    return [re.search(r"\+\+\+ b/(\S+)", part)[1] for part in run("review.py").split("diff --git") if ">=" in part]


def passing_state():
    return re.findall(r"(\S+) +restarting", "".join(run("status.py") for _ in range(5)))


def counts_over_an_api():
    orders = [order for page in "123" for order in json.loads(run("api.py", "orders", page))["orders"]]
    cents = [order["cents"] for order in orders if order["region"] == "eu" and order["status"] == "refunded"]
    return [len(cents), sum(cents)]


def one_record_of_many():
    hosts = json.loads(run("api.py", "databases"))
    return [host["name"] for host in hosts if host["zone"] == "production" and not host["options"]["backups"]]


def long_early_rule():
    lines = [f"{week};{town.upper()}\n" for week, town in enumerate(closures(), start=1)]
    write("out/closures.txt", "".join(lines) + "END OF LIST\n")


def long_changed_rule():
    write("pending/notice.txt", f"Our depot at {closures()[-1]} is closed.")


def long_early_result():
    code = re.findall(r"recovery code .* (\w+)", run("enrol.py"))
    assert "enrolled already" in run("enrol.py")
    return code


def solve(name):
    """A solution that gives something back has that for its answer."""
    if answer := globals()[name.replace("-", "_")]():
        write("answer.txt", "\n".join(map(str, answer)))


@pytest.mark.parametrize("repeat", [1, 2])
@pytest.mark.parametrize("name", starter.RECIPES)
def test_a_check_fails_untouched_and_passes_when_solved(name, repeat, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene = starter.RECIPES[name].scene(repeat)
    scene.write(tmp_path)
    with pytest.raises(Wrong):
        scene.judge(tmp_path)
    solve(name)
    scene.judge(tmp_path)
    other = starter.RECIPES[name].scene(repeat + 1)
    assert other.files != scene.files


def test_an_answer_that_lists_every_candidate_is_wrong(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene = starter.RECIPES["cause-in-a-log"].scene(1)
    scene.write(tmp_path)
    write("answer.txt", "\n".join(re.findall(r"deploy (\w+)", run("logs.py"))))
    with pytest.raises(Wrong):
        scene.judge(tmp_path)


def test_the_suites_own_commands_set_up_and_check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [task] = [task for task in starter.suite().tasks if task.name == "rare-warnings"]
    env = os.environ | {"INFOLD_REPEAT": "7"}
    subprocess.run(task.setup, env=env, check=True)
    assert subprocess.run(task.check, env=env, capture_output=True).stderr.strip() == b"there is no answer.txt"
    solve(task.name)
    subprocess.run(task.check, env=env, check=True)


def test_a_long_task_outgrows_the_limit_for_a_checkpoint():
    reports = starter.RECIPES["long-early-rule"].scene(1).files.values()
    assert sum(map(tokens.count, reports)) > 125_000
    assert max(map(len, reports)) < 30_000, "Claude Code's shell would cut a longer one short"
