"""`infold eval --transcripts`, against a scripted model whose step depends on what it is shown."""

import json
from itertools import count
from pathlib import Path

import pytest
from support.sessions import Session

from infold import markers
from infold.live import Model
from infold.measure.trials.next_steps import asking
from infold.measure.trials.next_steps.steps import Step, ToolCall, agree, are_identical


def use(name, **arguments):
    return {"type": "tool_use", "id": "toolu_live", "name": name, "input": arguments}


@pytest.fixture
def past(bench, model, monkeypatch):
    """Seven points, at each of which the line that the model needs is behind a marker."""
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    session = Session().bash("./logs", bench.log)
    for number in range(6):
        session.bash(f"echo {number}", str(number))
    session.done().write(bench.folder / "past" / "one.jsonl")

    def ask(*arguments, code=0):
        assert bench.infold("eval", "--transcripts", "past", "--yes", "--json", *arguments) == code, bench.err
        return json.loads(bench.out)

    return ask


def model_that(bench, unfolds):
    def step(body):
        shown = json.dumps(body["messages"])
        if bench.key_line in shown:
            return use("Bash", command="cat key.txt")
        if unfolds:
            return use("unfold", id=markers.ids_in(shown)[0], lines="200-210")
        return use("Bash", command="rm guess.txt")

    return step


def test_a_model_that_unfolds_takes_the_same_steps_and_nothing_is_paid_twice(bench, model, past, home):
    model.model = model_that(bench, unfolds=True)
    report = past("--points", 5, "--jobs", 1)
    assert (report["points"], report["agree"], report["unfolds"]) == (5, {"infold": 5, "itself": 5}, 5)
    assert not report["differences"] and report["spent"] > 0
    assert past("--points", 7)["points"] == 7
    assert len(model.received) == 7 * 4
    full, _, folded, _ = model.received[:4]
    assert full["tools"][0]["input_schema"]["properties"] == {"command": {"type": "string"}}
    assert [[tool["name"] for tool in body["tools"]] for body in (full, folded)] == [["Bash"], ["Bash", "unfold"]]
    assert "cache_control" in full["messages"][-1]["content"][-1]
    assert not (home / "store.db").exists()


def test_a_model_that_guesses_is_worse_and_the_differences_are_listed(bench, model, past):
    model.model = model_that(bench, unfolds=False)
    report = past("--model", "claude-opus-5-6", code=1)
    assert (report["verdict"], report["agree"]) == ("worse", {"infold": 0, "itself": 7})
    assert report["differences"][0]["infold"]["calls"][0]["arguments"] == {"command": "rm guess.txt"}
    assert "rm guess.txt" in Path(report["page"]).read_text()
    assert '"thinking"' not in json.dumps(model.received)


def test_a_model_that_never_agrees_with_itself_is_not_blamed_on_infold(bench, model, past):
    numbers = count()
    model.model = lambda body: use("Bash", command=f"cat file{next(numbers)}.txt")
    assert bench.infold("eval", "--transcripts", "past", "--yes") == 0
    assert "Verdict: too few runs" in bench.out and "cat file2.txt" in bench.out


def test_a_history_that_only_infold_gets_refused_counts_against_it(bench, model, past):
    model.model = lambda body: 400 if markers.ids_in(json.dumps(body["messages"])) else use("Bash", command="ls")
    assert past(code=1)["agree"] == {"infold": 0, "itself": 7}


def test_it_asks_first_stops_at_the_cap_and_waits_out_no_long_outage(bench, model, past):
    assert bench.infold("eval", "--transcripts", "past") == 2
    assert "for about $" in bench.err and "Your past conversations are sent to" in bench.err
    assert not model.received
    model.model = lambda body: 529
    assert past(code=2)["points"] == 0
    model.model = model_that(bench, unfolds=True)
    report = past("--max-cost", 0.05, "--jobs", 1)
    assert 0 < report["points"] < 7 and "cap" in report["stopped"]


def test_a_history_goes_to_an_openai_compatible_model_in_its_form():
    calling = {"role": "assistant", "content": [use("Bash", command="ls")]}
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_live", "content": "a.txt"}]}
    request = {"system": "Help.", "tools": [{"name": "Bash", "input_schema": {}}], "messages": [calling, result]}
    sent = []

    def send(model, body):
        sent.append(body)
        name = "Bash" if len(sent) > 1 else "unfold"
        return {"choices": [{"message": {"tool_calls": [{"id": "c", "function": {"name": name, "arguments": "{}"}}]}}]}

    step = asking.next_step(Model("http://127.0.0.1"), request, lambda arguments: ("the rest", False), send)
    assert step == Step((ToolCall("Bash", {}),), unfolds=1)
    assert [each["role"] for each in sent[1]["messages"]] == ["system", "assistant", "tool", "assistant", "tool"]
    assert [each["content"] for each in sent[1]["messages"][2::2]] == ["a.txt", "the rest"]
    assert sent[1]["messages"][1]["tool_calls"][0]["function"] == {"name": "Bash", "arguments": '{"command": "ls"}'}


@pytest.mark.parametrize(
    ("one", "other", "agreeing", "identical"),
    [
        ({"command": "ls", "description": "List"}, {"command": "ls", "description": "Look"}, True, True),
        ({"command": "pytest -q tests/a.py"}, {"command": "cd /app && pytest ./tests/a.py -x"}, True, False),
        ({"command": "pytest tests/a.py"}, {"command": "pytest tests/b.py"}, False, False),
        ({"command": "cat a.py"}, {"command": "rm a.py"}, False, False),
        ({"command": "git status"}, {"command": "git push"}, False, False),
        ({"code": 123}, {"code": 999}, False, False),
        ({"file_path": "a.py", "new": "limit = 5"}, {"file_path": "a.py", "new": "limit = 9"}, False, False),
        ({"file_path": "a.py", "offset": 1}, {"file_path": "a.py", "offset": 90}, True, False),
    ],
)
def test_steps_agree_if_they_do_the_same_kind_of_thing_to_the_same_files(one, other, agreeing, identical):
    steps = Step((ToolCall("tool", one),)), Step((ToolCall("tool", other),))
    assert (agree(*steps), are_identical(*steps)) == (agreeing, identical)


@pytest.mark.parametrize(
    ("one", "other", "agreeing"),
    [
        ("The key is k77, in log.txt.", "I found it in log.txt: k77", True),
        ("The key is k77.", "The key is k78.", False),
        ("The key is k77.", "I cannot tell.", False),
        ("All done.", "All done now.", True),
        ("Lisbon", "Porto", False),
    ],
)
def test_answers_agree_if_they_name_the_same_facts(one, other, agreeing):
    assert agree(Step(text=one), Step(text=other)) == agreeing


def test_a_conversation_is_not_sent_to_another_vendor_unasked(bench, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    for model in "gemini-2.5-flash", "claude-sonnet-4-5":
        Session(model=model).bash("./logs", bench.log).done().write(bench.folder / "past" / f"{model}.jsonl")
    assert bench.infold("eval", "--transcripts", "past") == 2
    assert "Passed over the conversations on claude-sonnet-4-5, gemini-2.5-flash" in bench.err
    assert "are sent to" not in bench.err
