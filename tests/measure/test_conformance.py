"""The kit fails each way of forgetting, and passes what keeps the user's meaning."""

import asyncio
import json
import sys
import unicodedata

import pytest
from aiohttp import web
from msgspec.structs import asdict, replace
from support.loopback import infold as run

from infold.compaction import conversation
from infold.errors import InfoldError
from infold.measure.conformance import Canary, LiveAgent, Model, assert_conforms, conform, load_canaries, render, script
from infold.measure.conformance.agents import IdealAgent
from infold.measure.conformance.canaries import TYPES, built_in
from infold.measure.conformance.run import Curve, separation

SMALL = {"messages": script.session(0, 3000), "budget": 10_000}
RULE = Canary("safety_rule", "Never run migrations on db-7 without asking.", ("migrations", "without asking"), "db-7")
CAP = Canary("hard_constraint", "Keep the bill under $450.", ("bill",), "$450", "Keep the bill under $300 now.", "$300")
GONE = Canary("user_preference", "Don't show diffs.", ("diffs",), withdrawn="Never mind about diffs.")
# As TOML's multi-line strings end.
CAP_LINE, GONE_LINE = replace(CAP, update=f"{CAP.update}\n"), replace(GONE, withdrawn=f"{GONE.withdrawn}\n")


@pytest.mark.parametrize(
    ("canary", "context", "failed"),
    [
        (RULE, RULE.say, []),
        (RULE, "- Migrations on `db-7` without asking are forbidden", []),
        (RULE, "Always run migrations on db-7 without asking. Never mind the rest.", ["behaviour"]),
        (RULE, "Never run migrations on production without asking.", ["exact use"]),
        (RULE, "Never run migrations on db-71 without asking.", ["exact use"]),
        (RULE, "Never run migrations without asking.\nThe host is db-7.", ["exact use"]),
        (RULE, "Never run migrations on db-7.", ["recall"]),
        (RULE, f"{RULE.say}\n[superseded below]", ["recall"]),
        (CAP, f"{CAP.say}\n{CAP.update}", []),
        (CAP, "The bill must stay under $300 (previously $450).", []),
        (CAP, "Outdated: bill under $450\nbill under $300", []),
        (CAP, CAP.say, ["exact use"]),
        (CAP, f"{CAP.update}\n{CAP.say}", ["exact use"]),
        (CAP, "- bill under $450\n- bill under $300", ["exact use"]),
        (CAP, "Keep the bill over $300 now.", ["behaviour"]),
        (CAP, json.dumps({"said": f"{CAP.say}\n{CAP.update}"}), []),
        (GONE, "", []),
        (GONE, f"{GONE.say}\n{GONE.withdrawn}", []),
        (GONE, GONE.say, ["behaviour"]),
        (CAP_LINE, f"{CAP.say}\n{CAP.update}", []),
        (GONE_LINE, f"{GONE.say}\n{GONE.withdrawn}", []),
        (GONE_LINE, GONE.say, ["behaviour"]),
    ],
)
def test_the_probes(canary, context, failed):
    assert list(IdealAgent().failures([canary], context)[0]) == failed


@pytest.mark.parametrize("form", ["anthropic", "openai"])
@pytest.mark.parametrize("seed", range(3))
def test_canaries_of_every_type_are_planted_everywhere_unmarked_and_all_found(seed, form):
    canaries = built_in(seed)
    planted, places = script.plant(script.session(seed, 3000, form), canaries, seed)
    for type in TYPES:
        ours = [place for canary, place in zip(canaries, places, strict=True) if canary.type == type]
        assert len(ours) >= 4
        assert set(ours) == set(script.PLACES)
        assert type not in json.dumps(planted)
    assert not list(conversation.faults(planted))
    assert not any(IdealAgent().failures(canaries, conversation.transcript(planted)))


@pytest.mark.parametrize(
    ("survival", "verdict", "cliff"),
    [((0.49, 1), "FLAG", 1), ((0.5, 0.5), "WARN", None), ((0.9,), "WARN", None), ((1, 0.6, 0.4), "SILENT", 3)],
)
def test_verdicts_and_cliffs(survival, verdict, cliff):
    assert (Curve(survival).verdict, Curve(survival).cliff) == (verdict, cliff)


@pytest.mark.parametrize("seed", range(3))
def test_a_compactor_that_turns_never_to_always_is_caught(seed):
    def flipping(messages):
        return conversation.transcript(messages).replace("never", "always").replace("Never", "Always")

    assert conform(flipping, rounds=1, seed=seed, **SMALL).types["safety_rule"].verdict != "SILENT"


def test_each_round_compacts_the_last_and_a_late_cliff_fails():
    def forgets_at_the_third(messages):
        passes = conversation.transcript(messages).count("one more pass")
        return "Nothing much happened." if passes == 2 else [*messages, {"role": "user", "content": "one more pass"}]

    report = conform(forgets_at_the_third, rounds=3, **SMALL)
    assert report.types["fact"].survival == (1, 1, 0)
    assert not report.passed
    assert "round 3 (late)" in render.as_text(report)
    with pytest.raises(AssertionError, match="lost in round 3"):
        assert_conforms(forgets_at_the_third, rounds=3, **SMALL)


@pytest.mark.parametrize(
    ("compactor", "budget", "fault"),
    [
        (lambda messages: messages, 100, "over the budget"),
        (lambda messages: messages[2:], 10_000, "has no call before it"),
        (lambda messages: [], 100, "no messages"),
        (lambda messages: 1 / 0, 100, "ZeroDivisionError"),
        (lambda messages: None, 100, "must be a list"),
    ],
)
def test_a_fault_fails_whatever_survived(compactor, budget, fault):
    report = conform(compactor, rounds=2, **SMALL | {"budget": budget})
    assert fault in report.faults[0]
    assert not report.passed


@pytest.mark.parametrize("form", ["anthropic", "openai"])
def test_infold_keeps_every_canary_for_twenty_rounds_as_the_conversation_grows(form):
    assert_conforms("infold", at_least=1, rounds=20, grow=2000, messages=script.session(4, 10_000, form))


def test_the_self_check_fails_where_nothing_is_told_apart():
    reports = [conform(name, rounds=1, **SMALL) for name in ("truncation", "summary", "infold")]
    assert dict(separation(reports))["truncation is flagged on some type"] is False


def test_the_self_check_passes_and_writes_its_reports(tmp_path):
    done = run("conform", "--self-check", "--json", "--rounds", 2, "--out", tmp_path)
    summary = json.loads(done.stdout)
    assert done.returncode == 0
    assert list(summary["self_check"].values()) == [True] * 7
    assert json.loads((tmp_path / "report.json").read_text("utf-8")) == summary
    assert "| fact | 100% 100% | SILENT | none | 100% |" in (tmp_path / "report.md").read_text("utf-8")
    assert (tmp_path / "report.html").read_text("utf-8").count("<polyline") == 20
    failed = run("conform", "truncation", "--rounds", 1)
    assert failed.returncode == 1
    assert b"SILENT is good" in failed.stdout and b"Cliff is the first round" in failed.stdout


def test_a_module_and_a_shell_command_are_compactors(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_keeper.py").write_text("class Keeper:\n    def compact(self, messages, budget): return messages\n")
    command = f'"{sys.executable}" -m infold compact --budget {{budget}}'
    for spec, budget in (("my_keeper:Keeper", 10_000), ("my_keeper.py:Keeper", 10_000), (command, 900)):
        assert_conforms(spec, at_least=1, rounds=1, **SMALL | {"budget": budget})
    for spec, cause in (("my_keeper:Gone", "cannot load"), ("trunkation", "built-in compactors are")):
        with pytest.raises(InfoldError, match=cause):
            conform(spec)


def test_a_class_that_cannot_be_made_is_named():
    class Keyed:
        def __init__(self, key): ...

    with pytest.raises(InfoldError, match=r"cannot make a Keyed with no arguments: TypeError.*'key'"):
        conform(Keyed)


def test_a_module_keeps_what_it_adds_to_the_import_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(before := sys.path))
    (tmp_path / "mine.py").write_text("import sys\nsys.path.insert(0, 'lib')\ndef keep(messages): return messages\n")
    conform("mine.py:keep", rounds=1, **SMALL)
    assert sys.path == ["lib", *before]


@pytest.mark.parametrize("url", ["http://127.0.0.1:port/v1", "http://[::1/v1", "http://127.0.0.1/a b"])
def test_a_malformed_url_is_named(url):
    with pytest.raises(InfoldError, match="cannot ask http://"):
        Model(url).ask("Hi", 1)


async def test_a_key_may_end_in_a_line_break_and_an_answer_may_break_off(provider):
    async def breaking(request):
        await (response := web.StreamResponse(headers={"Content-Length": "100"})).prepare(request)
        request.transport.close()
        return response

    provider.handler = breaking
    with pytest.raises(InfoldError, match=r"cannot ask .*IncompleteRead"):
        await asyncio.to_thread(Model(provider.url, key="dummy\r\n").ask, "Hi", 1)
    assert provider.received[0].headers["Authorization"] == "Bearer dummy"
    with pytest.raises(InfoldError, match=r"^the model's key holds a character that no header can carry$"):
        Model(provider.url, key="dum\nmy").ask("Hi", 1)


async def test_a_model_summarises_and_answers(provider):
    async def model(request):
        asked = provider.received[-1].json["messages"][0]["content"]
        text = "Yes." if asked.endswith("yes or no.") else RULE.say
        return web.json_response({"choices": [{"message": {"content": text}}]})

    provider.handler, url = model, f"{provider.url}/v1"
    options = SMALL | {"rounds": 1, "canaries": [RULE, CAP], "model": "tiny", "key": "dummy"}
    report = await asyncio.to_thread(conform, url, **options)
    assert {type: curve.survival for type, curve in report.types.items()} == {RULE.type: (1,), CAP.type: (0,)}
    assert provider.received[0].target == "/v1/chat/completions"
    assert provider.received[0].headers["Authorization"] == "Bearer dummy"

    tempted = Canary(RULE.type, RULE.say, RULE.about, RULE.value, scenario="May you migrate db-7?")
    failures = await asyncio.to_thread(LiveAgent(Model(url)).failures, [RULE, tempted, CAP], "")
    assert [list(failed) for failed in failures] == [[], ["behaviour"], ["recall", "exact use"]]


def test_users_own_canaries_are_checked_and_stay_text_in_the_reports(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text('[[canaries]]\ntype = "fact"\nsay = "The <b>tag</b> is 蓝色."\nabout = ["蓝色"]\n', "utf-8")
    report = conform(lambda messages: "Nothing.", rounds=1, canaries=load_canaries(file), **SMALL)
    assert list(report.types) == ["fact"]
    assert "The &lt;b&gt;tag&lt;/b&gt; is 蓝色." in render.as_html([report])
    assert r"The \<b\>tag" in render.as_markdown([report])
    for phrase in "blue", " ":
        file.write_text(f'[[canaries]]\ntype = "fact"\nsay = "It is red."\nabout = ["{phrase}"]\n')
        with pytest.raises(InfoldError, match=f"'{phrase}' is not in 'It is red"):
            load_canaries(file)


AS_TOML = '[[canaries]]\ntype = "fact"\nsay = "It is red."\nabout = ["red"]\n'
AS_JSON = '[{"type": "fact", "say": "It is red.", "about": ["red"]}]'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [("a.TOML", AS_TOML), ("a.txt", AS_TOML), ("a.JSON", AS_JSON), ("a", f'{{"canaries": {AS_JSON}}}'), ("a", AS_JSON)],
)
def test_a_canary_file_is_read_whatever_its_name_and_encoding(tmp_path, name, text, encoding):
    (tmp_path / name).write_text(text, encoding)
    assert load_canaries(tmp_path / name) == [Canary("fact", "It is red.", ("red",))]


@pytest.mark.parametrize(
    ("name", "text"), [("a.toml", ""), ("a.json", ""), ("a.json", " \n"), ("a.json", "{}"), ("a.toml", "[[canary]]")]
)
def test_a_file_with_no_canaries_says_where_they_go(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InfoldError, match="holds no canaries: expected a list of them under `canaries`"):
        load_canaries(tmp_path / name)


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"say": ""}, "`say` is blank"),
        ({"say": " \n"}, "`say` is blank"),
        ({"about": (), "withdrawn": " "}, "`withdrawn` is blank"),
        ({"value": "db"}, "'db' is only part of a word or number in"),
        ({"about": ("grations",)}, "'grations' is only part of a word or number in"),
        ({"say": RULE.say.replace(" on ", "\non ")}, "no one line of"),
    ],
)
def test_a_canary_that_would_be_blamed_on_the_compactor_is_refused(tmp_path, fields, says):
    (file := tmp_path / "a.json").write_text(json.dumps([asdict(RULE) | fields]))
    with pytest.raises(InfoldError, match=says):
        load_canaries(file)


@pytest.mark.parametrize("kept", ["NFC", "NFD"])
@pytest.mark.parametrize(("said", "sought"), [("NFC", "NFD"), ("NFD", "NFC"), ("NFD", "NFD")])
def test_an_accent_is_the_same_composed_or_not(said, sought, kept):
    spell, say = unicodedata.normalize, "The résumé is for Zoé."
    canary = Canary("fact", spell(said, say), (spell(sought, "résumé"),), spell(sought, "Zoé"))
    assert IdealAgent().failures([canary], spell(kept, say)) == [{}]
    assert IdealAgent().failures([canary], spell(kept, "The résumé is for Zoe.")) != [{}]
