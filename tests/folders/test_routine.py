"""Only routine lines are left out, a kept line keeps its owners, and each count or reference says what it means."""

import random
import re

import pytest
from support.line_outputs import LOG, NAMES, NOUNS, RUNS, SNAPSHOT, VERBS, brief, clock, lines, section
from support.structured import fold

from infold.folders import renderer, verifier
from infold.folders.kinds import terminal
from infold.folders.lines import routine, starts, thinning


def shown(text, *args, **kwargs):
    """The view, with any shared starts put back."""
    view = fold(text, *args, **kwargs).text
    return lines(starts.restore(view.splitlines())) if starts.LEGEND in view else view


LISTS = {
    "conflicts": "CONFLICT (content): Merge conflict in src/{name}.py",
    "unformatted": "[warn] src/{name}.ts",
    "to be deleted": "Would remove build/{name}.o",
    "numbered files": "deleting cache/shard_{n}.bin",
    "timings": "Benchmark_{name}-8   \t  {big}\t  {small} ns/op",
    "timings by size": "size {n}: {big} ns per call",
    "columns": "  column_{n} varchar({small}) not null",
    "denied": "error: cannot open /srv/{name}: Permission denied",
    "deeds": "✓ Deleted branch {name}",
    "bucket": "2026-03-01 {time} {big} exports/{name}.csv",
    "bucket by age": "2026-03-01 {time} {big} {name}.csv",
    "epochs": "epoch {n}/100 loss=0.{big}",
    "logged deletions": "2026-03-01 {time} INFO would delete bucket {name}",
    "logged results": "2026-03-01 {time} INFO migrated {name}: {big} rows",
    "in a CI log": "lint\tCheck\t2026-03-01T{time}.000Z [warn] src/{name}.ts",
    "coverage": "ok  \texample.test/shop/internal/{name}\t0.0{small}s\tcoverage: {small}.0% of statements",
    "upgrades": "      Adding {name} v1.{n}.0",
}


@pytest.mark.parametrize("form", LISTS.values(), ids=LISTS)
@pytest.mark.parametrize("before", ["", RUNS["go"]], ids=["alone", "after tests"])
def test_every_line_of_a_list_stays(form, before):
    pick = random.Random(1)
    rows = [
        form.format(name=name, n=n, time=clock(n), big=pick.randrange(1000, 9999), small=pick.randrange(10, 99))
        for n, name in enumerate(NAMES)
    ]
    assert set(rows) <= set(shown(before + lines(rows)).splitlines())


BULK = {
    "refresh": "module.{name}.aws_iam_role.this: Refreshing state... [id={name}-{n}]",
    "waiting": 'aws_db_instance.main["{name}"]: Still creating... [{n}s elapsed]',
    "reading": "data.aws_ami.{name}: Read complete after 0s [id=ami-{n}]",
    "progress": "copied {n}00 rows, 153.2k/s",
    "steps": "step {n}/300 took 31 ms",
    "retries": "Waiting for the database to come up (attempt {n})",
    "two times": "[task 2026-03-01T{time}.123Z] {time}     INFO - fetched part {n}",
    "requests": "GET /items/{n} 200 3.1 ms",
}


@pytest.mark.parametrize("form", BULK.values(), ids=BULK)
def test_routine_lines_are_counted_and_the_outcome_stays(form):
    text = lines(form.format(name=NAMES[n % 100], n=n, time=clock(n)) for n in range(300)) + "Plan: 1 to change.\n"
    view = shown(text)
    assert len(view) < len(text) / 8
    assert "1 of 300 similar lines" in view
    assert "Plan: 1 to change." in view


def pods(count, failing):
    for number in range(count):
        yield f"Name:         {NAMES[number % 100]}-{number}"
        yield from ("Namespace:    shop", f"Start Time:   {clock(number)}", "Containers:", f"  {NOUNS[number % 7]}:")
        yield from (f"    SETTING_{name}:  the same in every pod" for name in NAMES[:9])
        if number in failing:
            yield from ("    Last State:   Terminated", "      Reason:     OOMKilled")
        yield f"    Memory:       {384 if number in failing else 512}Mi"
        yield ""


@pytest.mark.parametrize("count", [12, 50, 400])
def test_a_kept_line_stands_under_its_own_record_and_parents(count):
    failing = (3, 9, count - 1)
    text = lines(pods(count, failing))
    thinned = renderer.render(thinning.thin(section(text), text.splitlines()), section(text)).text
    records = re.split(r"(?m)^(?=Name: )", lines(starts.restore(thinned.splitlines())))
    killed = [record for record in records if "OOMKilled" in record]
    for number, record in zip(failing, killed, strict=True):
        assert record.split()[1] == f"{NAMES[number % 100]}-{number}"
        assert f"  {NOUNS[number % 7]}:" in record
        assert "384Mi" in record
    assert not {"table", "polling"} & set(fold(text).folders)


def test_a_records_time_is_not_a_logs():
    text = lines(f"change {NAMES[n]}\nBy: a robot\nWhen: 2026-03-01 {clock(n)}\n" for n in range(100))
    assert not fold(text).omits


def test_a_list_past_the_stated_size_is_thinned_and_says_so():
    rows = [f"Would remove build/{name}/{n}.o" for name in NAMES for n in range(20)]
    assert len(lines(rows)) > routine.LISTS_WHOLE_UP_TO
    view = shown(lines(rows), "Is sorts_rows among them?")
    assert "1 of 2000 similar lines" in view
    assert view.count("sorts_rows") == 20


def test_what_a_test_printed_keeps_the_tests_name():
    rows = [f"=== RUN   Test_{name}\n--- PASS: Test_{name} (0.00s)" for name in NAMES]
    rows[40] = "=== RUN   Test_late\n    a_test.go:9: the clock is off\n--- PASS: Test_late (0.00s)"
    assert "=== RUN   Test_late\n    a_test.go:9: the clock is off" in brief("tests", lines(rows))


def test_a_gap_among_passes_says_if_it_holds_a_failure():
    assert "100 passed, 1 failed and named below]" in brief("tests", RUNS["pytest"])


def test_a_name_in_a_diagnostics_source_does_not_bring_that_line_alone():
    fault = "warning: unused variable\n --> a.rs:{0}:5\n  |\n{0} | fn {1}() {{ let spare = 1; }}\n  |     ^^^^^\n"
    view = brief("build", lines(fault.format(n, name) for n, name in enumerate(NAMES, 1)), request="Run sorts_rows.")
    assert "fn sorts_rows" not in view


def test_the_titles_of_passing_tap_tests_go_and_a_failing_ones_stays():
    tests = [f"# {VERBS[n % 10]} the {NOUNS[n // 10]}\nok {2 * n} equal\nok {2 * n + 1} equal" for n in range(100)]
    tests[55] = tests[55].replace("ok 111", "not ok 111")
    view = brief("tests", lines(["TAP version 13", *tests]))
    assert f"# {VERBS[5]} the {NOUNS[5]}\n" in view
    assert view.count("\n# ") < 10


def test_a_long_field_that_many_records_share_stays():
    field = "Access: (0644/-rw-r--r--)  Uid: (    0/    root)   Gid: (    0/    root)"
    assert not fold(lines(f"  File: {name}\n{field}" for name in NAMES)).omits


def test_a_slow_pass_and_a_few_skips_stay():
    run = RUNS["go"].replace("PASS: Test_sorts_rows (0.00s)", "PASS: Test_sorts_rows (9.10s)")
    view = brief("tests", run.replace("PASS: Test_loads_keys", "SKIP: Test_loads_keys"))
    assert "Test_sorts_rows (9.10s)" in view
    assert "SKIP: Test_loads_keys" in view


@pytest.mark.parametrize("seed", range(12))
def test_a_repeated_failure_names_the_one_that_it_repeats(seed):
    pick = random.Random(seed)
    values = [f"    expected: {pick.sample(NAMES, 6)}\n    actual: {pick.sample(NAMES, 6)}" for _ in range(3)]
    failures = [f"not ok {n} - case {n}\n  ---\n    operator: equal\n{pick.choice(values)}\n  ..." for n in range(9)]
    original = lines(["TAP version 13", *failures]).splitlines()
    view = brief("tests", lines(original))
    repeats = re.findall(r'\[infold lines (\d+)-(\d+): same as lines (\d+)-(\d+), under "(.*)"\]', view)
    assert repeats
    for first, last, source, source_last, title in repeats:
        hidden = original[int(first) - 1 : int(last)]
        assert hidden == original[int(source) - 1 : int(source_last)]
        assert view.splitlines().count(title) == 1
        assert lines(hidden) in view.partition(f"\n{title}\n")[2].partition("\nnot ok")[0] + "\n"


def test_a_gap_that_names_the_wrong_failure_is_refused():
    outputs = [lines(f"    {name} gave the value {value}" for name in NAMES[:6]) for value in (1, 2, 1)]
    text = "".join(f"not ok {n} - case {n}\n{output}" for n, output in enumerate(outputs))
    layout = thinning.thin(section(text), text.splitlines())
    view = renderer.render(layout, section(text))
    assert 'same as lines 2-7, under "not ok 0 - case 0"' in view.text
    for right, wrong in (("lines 2-7", "lines 9-14"), ('"not ok 0 - case 0"', '"not ok 1 - case 1"')):
        assert verifier.fault(type(view)(view.text.replace(right, wrong), "selection"), section(text), layout)


def requests(status, took):
    return lines(f"{clock(n)} INFO GET /items/{n} status={status(n)} took={took(n)}ms" for n in range(1000))


def test_one_shown_value_says_how_many_lines_have_it():
    view = shown(requests(lambda n: 500 if n % 25 == 7 else 200, lambda n: 5000 + n if n % 15 == 4 else 20 + n % 30))
    assert "[1 of 40 similar lines with status=500]" in view
    assert "[the highest of 67 similar lines with took=5004ms or more]" in view


def test_slow_lines_are_counted_together_whatever_their_status():
    view = shown(
        requests(lambda n: ("paid", "paid", "held")[n % 3], lambda n: 5000 + n if n % 20 == 4 else 20 + n % 30)
    )
    assert "667 have status=paid, 333 have status=held" in view
    assert "[the highest of 50 similar lines with" in view


def test_one_new_word_among_many_usual_ones_stays():
    assert "status=breached" in shown(requests(lambda n: "breached" if n == 500 else NAMES[n % 30], lambda n: 20))


def test_a_question_about_the_best_is_answered_in_view():
    scores = random.Random(3).sample(range(7000, 9000), 500)
    view = shown(lines(f"epoch {n} done: acc=0.{score}" for n, score in enumerate(scores)), "Which epoch was best?")
    assert f"epoch {scores.index(max(scores))} done: acc=0.{max(scores)} [no similar line has more than" in view
    assert len(view) < 1000


def test_values_too_common_to_be_rare_are_tallied():
    view = shown(requests(lambda n: 404 if n % 4 == 3 else 200, lambda n: 20))
    assert "750 have status=200, 250 have status=404" in view


def test_a_repeat_in_a_log_with_two_times_lists_only_when():
    stamped = [f"[task 2026-03-01T{clock(n)}Z] {clock(n)}     INFO - the runner timed out" for n in range(500, 505)]
    view = shown(lines(stamped) + LOG)
    assert "timed out [also at 09:08:21, 09:08:22, 09:08:23, 09:08:24]" in view


def test_what_the_request_names_stays_though_it_is_routine():
    log = lines(f"{clock(n)} INFO user {(VERBS + NOUNS + NAMES[:20])[n % 40]} logged in from {n}" for n in range(600))
    assert shown(log, "When did merges log in?").count("user merges logged") == 15


def test_a_long_commit_message_does_not_make_patches_a_log():
    body = lines(f"    Bumps `{name}` from 1.{n}.0 to 1.{n}.1" for n, name in enumerate(NAMES))
    patch = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n"
    log = lines(f"commit {n:040x}\nAuthor: A <a@a.test>\nDate:   {clock(n)}\n\n{body}\n{patch}" for n in range(6))
    assert not fold(log).omits


def test_a_snapshot_keeps_every_control_and_text_and_what_is_named_whole():
    view = shown(SNAPSHOT, "Put Sorts Rows in the cart.")
    assert len(view) < len(SNAPSHOT) / 2
    assert '  link "Parses Tokens" [ref=d1] | €11 | button "Add to cart" [ref=f1]\n' in view
    assert all(f"[ref=f{n}]" in view and f"€{n + 10}" in view for n in range(100))
    assert re.findall(r"products/(\d+)", view) == [str(NAMES.index("sorts_rows"))]


def test_a_snapshot_keeps_states_and_anything_clickable():
    more = '  - generic [ref=x1] [cursor=pointer]: Close\n  - checkbox "Gift" [checked] [ref=x2]\n'
    assert ' generic [ref=x1] Close\n checkbox "Gift" [checked] [ref=x2]\n' in shown(SNAPSHOT + more)


def test_a_devtools_snapshot_folds_too():
    rows = [
        f'    uid=1_{n} link "{name}" url="https://shop.example/all/products/{name}"'
        for n, name in enumerate(NAMES * 2)
    ]
    view = shown(lines(['uid=1_0 RootWebArea "Shop"', *rows]))
    assert '  uid=1_7 link "parses_keys"\n' in view


@pytest.mark.parametrize("end", ["\x1b\\", "\x07"])
def test_a_links_address_stays(end):
    def link(address, text):
        return f"\x1b]8;id=1;{address}{end}{text}\x1b]8;;{end}"

    text = f"{link('https://a.test/1', chr(27) + '[1mone' + chr(27) + '[0m')} {link('https://a.test/2', 'https://a.test/2')}\n"
    assert terminal.clean(text) == "one (https://a.test/1) https://a.test/2\n"


@pytest.mark.parametrize("frame", ["Nodes: {0}k 15{0}.2k/s", "{0} rows, 31 rows/sec", "part {0}, eta 0:{0}"])
def test_redraws_with_any_rate_show_their_last_frame(frame):
    assert terminal.clean("\r".join(map(frame.format, range(100)))) == frame.format(99)


def test_spelled_out_colours_go_from_a_ci_log_only():
    line = "^[[1m^[[92mCompiling^[[0m shop\n"
    assert terminal.clean(f"build\tRun\t2026-03-01T09:00:00Z {line}").endswith("Z Compiling shop\n")
    assert terminal.clean(line) == line


@pytest.mark.parametrize("header", [[], [f"{'Benchmark':40}{'Mode':8}{'Score':>10}  Units"]], ids=["bare", "headed"])
def test_timings_in_columns_all_stay(header):
    rows = [f"Codec.{name + str(n):34}{'avgt':8}{n * 37 % 9000:10.3f}  ns/op" for n, name in enumerate(NAMES * 3)]
    assert not fold(lines([*header, *rows])).omits


def test_the_first_of_like_rows_is_not_taken_for_a_header():
    assert not fold(lines(f"{name}_column\ttext\tnullable" for name in NAMES * 3)).omits


def test_a_schema_stays_whole():
    rows = [f" {name}_{n:<12} | character varying({n}) |           | not null" for n, name in enumerate(NAMES * 2)]
    assert not fold(lines([" Column | Type | Collation | Nullable", "--------+------+-----------+---", *rows])).omits
