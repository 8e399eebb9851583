import json

import pytest
from support.line_outputs import ID, LOG, NAMES, RUNS, SAMPLES, brief, clock, lines, section, views

from infold.folders import renderer
from infold.folders.kinds import terminal
from infold.folders.lines import selection, signals
from infold.folders.protocol import Declined


def amid(*rows, text=LOG):
    log = text.split("\n")
    return "\n".join([*log[:150], *rows, *log[150:]])


@pytest.mark.parametrize("runner", RUNS)
def test_a_run_keeps_its_failure_and_totals_and_not_its_passes(runner):
    view = brief("tests", RUNS[runner])
    assert "refunds_twice" in view
    assert "balance went negative" in view
    assert RUNS[runner].splitlines()[-1] in view
    assert "stores_orders" not in view


def test_passing_tests_are_counted():
    assert "[infold lines 2-51: 50 passed]" in brief("tests", RUNS["tap"])


def test_every_failing_test_is_named():
    failures = [f"--- FAIL: Test_{name}_{n} (0.00s)\n    a_test.go:9: no such row" for name in NAMES for n in range(3)]
    view = brief("tests", RUNS["go"] + lines(failures))
    assert all(f"Test_{name}_{n} " in view for name in NAMES for n in range(3))


def test_a_passing_test_that_was_asked_about_stays():
    assert "stores_orders ... ok" in brief("tests", RUNS["cargo"], request="Does stores_orders run now?")


def test_each_shape_has_an_example_a_count_and_a_time_span():
    assert f"{LOG.splitlines()[0]} [1 of 400 similar lines, last at 09:06:39]" in brief("log", LOG)


@pytest.mark.parametrize("odd", ["status=500 took=21ms", "status=200 took=9100ms", "status=200 took=4.2s"])
def test_a_rare_value_in_a_common_line_stays(odd):
    assert odd in brief("log", amid(f"2026-03-01 09:02:30 INFO api: GET /items/7 {odd}"))


@pytest.mark.parametrize("point", [".", ","])
def test_a_decimal_comma_finds_the_same_slow_call(point):
    log = lines(f"{clock(n)} job {n} took {95 if n == 77 else 1}{point}{n * 7 % 1000:03} s" for n in range(200))
    assert "job 77 took" in brief("log", log)


@pytest.mark.parametrize("error", ["ERROR job {n} gave code E{n}", "ERROR {name} is broken", "任务 {n} 执行失败"])
def test_thirty_distinct_errors_all_stay(error):
    errors = [error.format(n=n, name=NAMES[n]) for n in range(30)]
    view = brief("log", amid(*(f"2026-03-01 09:02:30 {text}" for text in errors)))
    assert all(text in view for text in errors)


def test_an_error_keeps_its_neighbours_and_its_own_frames_once():
    library = [f"\tat org.framework.Chain.step{n}(Chain.java:{n})" for n in range(30)]
    trace = ["2026-03-01 09:02:30 ERROR refund failed", *library[:15], "\tat shop.Refund.run(Refund.java:9)", *library]
    view = brief("log", amid(*trace * 5))
    assert view.count("Refund.java:9") == 1
    assert "/items/149 " in view
    assert "step20" not in view


def test_source_inside_a_log_is_not_thinned():
    code = [f"limit_{n} = load({n});" for n in range(30)]
    assert lines(code) in brief("log", amid(*code))


def test_a_repeated_diagnostic_is_shown_once_with_every_place():
    view = brief("build", SAMPLES["gcc"][1])
    assert view.count("unused variable") == 1
    assert all(f"src/{name}.c:{n}:9" in view for n, name in enumerate(NAMES, 1))


def lint_with_fix(rule, name, context):
    source = [f"{n} | # About {name}, part {n}." for n in range(10, 10 + context)]
    fix = [f"   - old_{name}_{n}()" for n in range(3)] + [f"2{n} + new_{name}_{n}()" for n in range(3)]
    head = [f"{rule}: [*] Mend this", f"  --> src/{name}.py:10:1", "   |", *source, "   |", "help: Replace it", "   |"]
    return [*head, *fix, "   |", "note: This is an unsafe fix and may change runtime behavior", ""]


@pytest.mark.parametrize("context", range(1, 9))
def test_a_suggested_fix_is_shown_whole_or_not_at_all(context):
    rules = ["old-call"] * 6 + ["odd-call"] + ["old-call", "late-call"] * 3
    report = [line for rule, name in zip(rules, NAMES, strict=False) for line in lint_with_fix(rule, name, context)]
    view = brief("build", lines([*report, "Found 13 errors."]))
    assert view.count(" - old_") == view.count(" + new_") <= 9
    assert view.count("old-call: ") == 1
    assert ("new_" in view) == (context <= 4)


def test_a_hint_shows_more():
    assert len(brief("log", LOG, detail=4)) > len(brief("log", LOG))


def test_a_shared_start_is_stated_once_but_a_failure_stays_whole():
    rows = [f"build (ubuntu-latest)\tRun the tests\t2026-03-01T{clock(n)}Z step {n}" for n in range(40)]
    rows[20] += " ERROR disk is full"
    view = views("log", lines(rows), omit=False)[0].text
    assert view.count("ubuntu-latest") < 5
    assert rows[20] in view


def test_polling_shows_what_changed():
    view = views("polling", SAMPLES["watch"][1], omit=False)[0].text
    assert view.count("JOBS") == 1
    assert "-  running for 3s\n+  running for 6s" in view


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ("\x1b[1;31mred\x1b[0m\r\n", "red\n"),
        ("get 10%\rget 100%\nnext", "get 100%\nnext"),
        ("long line\r\x1b[Kok\n", "ok\n"),
        ("wait -\x08\\\x08done\n", "wait done\n"),
        ("a 1%\nb 1%\n\x1b[2A\x1b[2Ka 9%\n\x1b[2Kb 9%\nend", "\n\na 9%\nb 9%\nend"),
        ("\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\", "link (https://example.com)"),
        ("error: no disk\r\x1b[Kretrying\n", "error: no disk retrying\n"),
        ("first screen\n\x1b[H\x1b[2Jsecond\n", "first screen\nsecond\n"),
        ("old mac\rline ends\rstay here\r", "old mac\rline ends\rstay here\r"),
        ("x" * 3000 + "\x1b[Ky\x1b[Kz", "x" * 3000 + "yz"),
    ],
    ids=range(10),
)
def test_clean_gives_what_a_terminal_shows_on_as_many_lines(raw, shown):
    assert terminal.clean(raw) == shown


@pytest.mark.parametrize("line", ["KeyError: 'a'", "npm ERR! 404", "Ошибка чтения", "接続エラー", "2 failed, 0 errors"])
def test_errors_are_known_in_any_language(line):
    assert signals.is_error(line)


@pytest.mark.parametrize("line", ["0 errors", "src/errors.go", "test_error_paths ok", '"error": null', "terror"])
def test_a_mention_is_not_an_error(line):
    assert not signals.is_error(line)


def test_terms_skip_common_words_and_pair_cjk():
    assert signals.terms("Why does the load_cart 连接池 fail?") == {"load_cart", "连接", "接池", "fail"}


def test_a_marker_never_costs_more_than_it_hides():
    text = lines(["keep", "a\rb", "keep", *NAMES, "keep"])
    given = section(text, first_line=5)
    view = renderer.render(selection.select(given, [0, 2, 103]), given)
    assert view.text == f"keep\na\rb\nkeep\n[infold {ID}: unfold lines 8-107]\nkeep\n"


def test_a_very_long_line_keeps_its_ends_and_the_failure_inside():
    payload = '"row",' * 2000
    view = brief("log", amid(f'09:02:30 reply [{payload}"KeyError: no such cart",{payload}"last"]'))
    assert "KeyError: no such cart" in view
    assert '"last"]' in view
    assert len(view) < 3000


def test_a_test_run_saved_with_bare_returns_is_not_taken_for_progress():
    text = RUNS["pytest"].replace("\n", "\r")
    assert terminal.clean(text) == text


def test_an_access_log_keeps_a_rare_status_whatever_its_urls_hold():
    log = lines(
        f'10.0.0.{n % 9} - - [01/Mar/2026:{clock(n)} +0000] "GET /a{";b" * (n % 5)} HTTP/1.1" {500 if n == 77 else 200}'
        f' {900 + n} "-" "{NAMES[n % 100]} browser"'
        for n in range(300)
    )
    view = brief("log", log)
    assert '" 500 ' in view
    assert view.count("\n") < 25


def test_a_checklist_is_not_a_test_run():
    with pytest.raises(Declined):
        views("tests", lines(f"✓ {name}\n● not {name}\nNotes on it follow." for name in NAMES))


RECORDS = {
    "json": json.dumps([{"id": n, "done": f"{n}%"} for n in range(60)], indent=1),
    "csv": lines(f"{n},user{n},{n}%" for n in range(80)),
    "dates": lines(f"2026/03/{n % 28 + 1:02} GET /items/{n} 200" for n in range(80)),
    "load": lines(f"host{n} cpu {n * 37 % 100}%" for n in range(80)),
    "markdown": lines(f"| {n} | {n * 7} |" for n in range(80)),
}


@pytest.mark.parametrize("kind", RECORDS)
@pytest.mark.parametrize(("before", "after"), [("", ""), ("Contents:\n", "\ndone\n")])
def test_records_that_end_in_bare_returns_all_stay(kind, before, after):
    text = before + RECORDS[kind].rstrip().replace("\n", "\r") + after
    assert terminal.clean(f"\x1b[32m{text}\x1b[0m") == text
    assert terminal.clean(f"get 1%\rget 9%\n{text}") == f"get 9%\n{text}"


@pytest.mark.parametrize("frame", ["Receiving objects: {0}% ({0}/99)", "[{0}/99] built", "{0} kB 3 MB/s", "⠋ wait {0}"])
def test_progress_shows_its_last_frame(frame):
    assert terminal.clean("\r".join(map(frame.format, range(100)))) == frame.format(99)


@pytest.mark.parametrize(
    "fault",
    [
        "A.java:{n}: error: cannot find symbol\n  go({n});\n  ^\n  symbol:   class {name}\n  location: class A",
        "error[E0308]: mismatched types\n --> a.rs:{n}:5\n  |\n{n} | go()\n  | ^^^^ expected `u8`, found `{name}`\n",
    ],
    ids=["javac", "rustc"],
)
def test_faults_under_one_headline_are_told_apart_by_their_details(fault):
    names = ["Cart"] * 20 + [f"Order{n}" for n in range(10, 30)] + ["Cart"] * 20
    view = brief("build", lines(fault.format(n=n, name=name) for n, name in enumerate(names, 1)))
    assert all(name in view for name in names)
    assert view.count("also at") == 1


def test_no_count_is_put_after_a_failing_tests_source():
    failure = "____ test_pay[{0}] ____\n\n    def test_pay(cart):\n>       assert pay(cart)\nE       KeyError: {0}\n"
    view = brief("tests", RUNS["pytest"] + lines(map(failure.format, range(9))))
    assert "\n    def test_pay(cart):\n>       assert pay(cart)\n" in view
