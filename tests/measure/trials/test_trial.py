"""`infold eval SUITE` from end to end. Only the provider is a stand-in."""

import json
import os
import re
import signal
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from support import commands

from infold.measure.trials.journal import Journal

NO_MODEL = "cat > answer.txt"


def solved(report):
    return {name: (arm["solved"], arm["runs"]) for name, arm in report["arms"].items()}


def git(folder, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True, text=True).stdout


def test_the_default_arms_are_untouched_and_infold_and_each_is_metered_at_the_provider(bench, model, home):
    assert bench.infold("eval", "suite.toml", "--agent", bench.agent, "--repeats", 1, "--yes", "--json") == 0
    report = json.loads(bench.out)
    assert solved(report) == {"untouched": (1, 1), "infold": (1, 1)}
    untouched, infold = report["arms"].values()
    assert (untouched["calls"], untouched["unfolds"], infold["calls"], infold["unfolds"]) == (2, 0, 3, 1)
    assert 0 < infold["cost"] < untouched["cost"] / 2
    assert report["spent"] == pytest.approx(untouched["cost"] + infold["cost"])
    assert report["verdict"] == "too few runs, about 34 more needed"
    assert "with your permissions" in bench.err
    assert sum(bench.log in json.dumps(body).replace("\\n", "\n") for body in model.received) == 1
    assert not (home / "store.db").exists(), "a run must have a store of its own"
    assert [file.name for file in bench.project.iterdir()] == ["log.txt"]


def test_a_harmful_proxy_is_worse_and_the_page_links_to_what_its_model_saw(bench, model):
    bench.suite({"name": "<b>key</b>"})
    report = bench.trial("--arm", f"cutter={bench.harmful_proxy}", "--repeats", 6, code=1)
    assert (report["verdict"], solved(report)) == ("worse", {"untouched": (6, 6), "cutter": (0, 6)})
    assert report["comparisons"]["cutter"]["cost_ratio"]["high"] < 0.5, "cheaper, and still worse"
    page = Path(report["page"])
    assert "<b>key" not in page.read_text()
    links = re.findall(r'class="(\w+)" href="([^"]+)"', page.read_text())
    assert len(links) == 12
    for outcome, link in links:
        assert (bench.key_line in (page.parent / link).read_text()) == (outcome == "solved")


def test_identical_arms_cost_the_same_since_no_run_reads_anothers_cache(bench, model):
    report = bench.trial("--repeats", 5, "--margin", 0.5, "--jobs", 3)
    assert report["verdict"] == "no worse within the margin"
    assert len({run["dollars"] for run in report["results"]}) == 1
    assert not any(run["began_warm"] for run in report["results"])
    assert len({body["tools"][0]["description"] for body in model.received}) == 10


def test_an_arm_may_be_a_running_proxy_or_other_arguments(bench, model):
    address = model.url.replace("//", "//ann:secret@")
    report = bench.trial("--arm", f"other={address}", "--arm", "small=untouched -- --model claude-haiku-4-5")
    assert solved(report) == {"other": (1, 1), "small": (1, 1)}
    assert report["arms"]["small"]["models"] == ["claude-haiku-4-5"]
    assert "secret" not in bench.out + bench.err + Path(report["page"]).read_text()
    assert any("metered in front of its proxy" in note for note in report["notes"])


def test_prompts_are_successive_turns_of_one_conversation(bench, model):
    bench.suite({"prompt": ["Remember “this”.", "Find the key."]})
    assert solved(bench.trial()) == {"a": (1, 1), "b": (1, 1)}
    said = [each["content"] for each in model.received[-1]["messages"] if isinstance(each["content"], str)]
    assert said == ["Remember “this”.", "Find the key."]


def test_nothing_runs_without_consent(bench, model):
    bench.suite({"setup": f"touch {bench.folder}/ran"})
    assert bench.infold("eval", "suite.toml", "--agent", bench.agent) == 2
    assert "Pass --yes" in bench.err
    assert not model.received and not (bench.folder / "ran").exists()


def test_it_stops_at_the_cap_and_goes_on_without_paying_twice(bench, model):
    one_run = bench.trial("--out", "first")["arms"]["a"]["cost"]
    model.received.clear()
    capped = bench.trial("--repeats", 3, "--jobs", 1, "--max-cost", 3.5 * one_run)
    assert len(capped["results"]) == 3 and "cap" in capped["stopped"]
    assert capped["spent"] == pytest.approx(3 * one_run)
    finished = bench.trial("--repeats", 3)
    assert solved(finished) == {"a": (3, 3), "b": (3, 3)}
    assert bench.trial("--repeats", 3) == finished
    assert len(model.received) == 12


def test_the_cap_ends_a_run_that_would_never_stop(bench, model):
    model.model = lambda body: {"type": "tool_use", "id": "again", "name": "run", "input": {}}
    report = bench.trial("--max-cost", 0.05, "--jobs", 1)
    assert not report["results"] and "cap" in report["stopped"]
    assert 0.05 <= report["spent"] < 0.08


@pytest.mark.parametrize("unknown", ["price", "usage"])
def test_a_cap_that_cannot_be_kept_stops_the_trial(bench, model, unknown):
    model.tells_usage = unknown != "usage"
    agent = f"{bench.agent} --model homemade" if unknown == "price" else None
    assert unknown in bench.trial("--max-cost", 5, "--jobs", 1, agent=agent)["stopped"]
    assert len(model.received) == 1
    assert bench.trial(agent=agent)["arms"]["a"]["cost"] is None


def test_a_changed_folder_is_a_new_experiment(bench, model):
    bench.trial()
    (bench.project / "log.txt").write_text("Nothing here.")
    assert solved(bench.trial()) == {"a": (0, 1), "b": (0, 1)}


def test_an_outage_is_no_failed_task(bench, model):
    working, statuses = model.model, [529, 429]
    model.model = lambda body: statuses.pop() if statuses and len(body["messages"]) > 1 else working(body)
    report = bench.trial("--jobs", 1)
    assert solved(report) == {"a": (1, 1), "b": (1, 1)}
    assert [run["set_aside"] for run in report["results"]] == [2, 0]
    assert report["arms"]["a"]["cost"] == report["arms"]["b"]["cost"]
    assert report["spent"] > 2 * report["arms"]["a"]["cost"]


@pytest.mark.parametrize(("status", "calls"), [(503, 6), (401, 1)])
def test_a_provider_that_stays_down_stops_the_trial_until_it_is_back(bench, model, status, calls):
    working, model.model = model.model, lambda body: status
    assert not bench.trial("--jobs", 1, code=2)["results"]
    assert f"the provider answered {status}" in bench.err.splitlines()[-1]
    assert len(model.received) == calls
    model.model = working
    assert solved(bench.trial()) == {"a": (1, 1), "b": (1, 1)}


def test_a_request_that_the_provider_rejects_counts_against_its_arm(bench, model):
    model.model = lambda body: 400
    assert solved(bench.trial()) == {"a": (0, 1), "b": (0, 1)}


def test_an_agent_that_cannot_start_is_no_failed_task(bench, model):
    assert not bench.trial(agent=f"{bench.agent} --no-such-flag", code=2)["results"]
    assert "unrecognized arguments: --no-such-flag" in bench.err.splitlines()[-1]


def test_a_run_out_of_time_fails_and_leaves_no_process(bench, model):
    bench.suite({"timeout": 2, "check": "test -e answer.txt"})
    report = bench.trial(agent=f"{NO_MODEL}; sleep 600 & echo $! >> {bench.folder}/pids; wait")
    assert [(run["solved"], run["timed_out"]) for run in report["results"]] == [(False, True)] * 2
    pids = map(int, (bench.folder / "pids").read_text().split())
    assert all(psutil.Process(pid).status() == psutil.STATUS_ZOMBIE for pid in pids if psutil.pid_exists(pid))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_trial_reports_what_it_has_and_resumes(bench, model, number):
    working, in_second_run, interrupted = model.model, threading.Event(), threading.Event()

    def stalling(body):
        if len(model.received) == 3:
            in_second_run.set()
            interrupted.wait()
        return working(body)

    model.model = stalling
    arms = ["--arm", "a=untouched", "--arm", "b=untouched", "--repeats", "1", "--jobs", "1"]
    with commands.running("eval", "suite.toml", "--agent", bench.agent, "--yes", "--json", *arms) as process:
        assert in_second_run.wait(120)
        process.send_signal(number)
        report = json.load(process.stdout)
        process.wait()
    interrupted.set()
    assert (process.returncode, solved(report)) == (130, {"a": (1, 1), "b": (0, 0)})
    assert solved(bench.trial()) == {"a": (1, 1), "b": (1, 1)}
    assert len(model.received) == 5


def test_two_trials_cannot_share_a_folder(bench, model):
    with closing(Journal(bench.folder / "results")):
        bench.trial("--out", "results", code=2)
    assert "another `infold eval` is at work" in bench.err


def test_a_commit_is_checked_out_without_what_came_after_it(bench, model):
    git(bench.project, "init", "-q")
    for message in "before", "the solution":
        (bench.project / "state.txt").write_text(message)
        git(bench.project, "add", ".")
        git(bench.project, "commit", "-qm", message)
    later = git(bench.project, "rev-parse", "HEAD").strip()
    check = f"test -e answer.txt && grep -qx before state.txt && ! git cat-file -e {later}"
    bench.suite({"commit": "HEAD~1", "check": check})
    assert solved(bench.trial(agent=NO_MODEL)) == {"a": (1, 1), "b": (1, 1)}


def test_a_copy_holds_no_way_back_to_the_original_nor_the_suite_or_results(bench, model):
    (bench.folder / "link").symlink_to(bench.project / "log.txt")
    (bench.folder / ".git").write_text("gitdir: /elsewhere")
    os.mkfifo(bench.folder / "pipe")
    hidden = "test ! -e suite.toml -a ! -e results -a ! -e .git"
    bench.suite({"folder": ".", "check": f"grep -q Find project/log.txt && {hidden}"})
    assert solved(bench.trial("--out", "results", agent="cat > link")) == {"a": (1, 1), "b": (1, 1)}
    assert (bench.project / "log.txt").read_text() == bench.log


def test_a_setup_that_fails_is_found_before_anything_is_spent(bench, model):
    bench.suite({}, {"name": "late", "setup": "echo no such table >&2; exit 3"})
    bench.trial(code=2)
    assert "task 'late': `setup` ended with code 3: no such table" in bench.err
    assert not model.received


def test_the_terminal_report_says_what_makes_its_figures_doubtful(bench, model):
    bench.suite({"check": 'test -e "$INFOLD_SUITE_DIR/suite.toml"'})
    assert bench.infold("eval", "suite.toml", "--agent", NO_MODEL, "--arm", "b=untouched", "--yes") == 0
    assert re.search(r"untouched +3 +3 \(100%\) +unknown", bench.out)
    assert "Verdict: too few runs, about 32 more needed." in bench.out and "--repeats 35" in bench.out
    assert "pass before the agent has done anything: key" in bench.out
    assert "no model call arrived, so that the arm made no difference: 6" in bench.out
