"""What happens in the middle of a log or table whose two ends look steady."""

import json
import random
from datetime import datetime, timedelta

import pytest
from support.line_outputs import clock, lines
from support.structured import fold

START = datetime(2026, 5, 30, 22, 0, 0)


def view_of(rows):
    folded = fold(lines(rows))
    assert folded.omits
    return folded.text


def polls(offsets, form="%Y-%m-%d %H:%M:%S"):
    return [f"{START + timedelta(seconds=offset):{form}} INFO polled the inbox" for offset in offsets]


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M:%S", "%Y/%m/%d %H:%M:%S", "%b %d %H:%M:%S", "%H:%M:%S"])
def test_one_missed_beat_is_shown(form):
    rows = polls([60 * n for n in range(400) if n != 200], form)
    view = view_of(rows)
    assert f"{rows[200]} [the first similar line since 01:19:00]" in view
    assert view.count("since") == 1


def test_a_missed_night_is_shown_and_times_on_other_days_have_their_date():
    view = view_of(polls([86_400 * n for n in range(200) if n != 40]))
    assert "2026-07-10 22:00:00 INFO polled the inbox [the first similar line since 2026-07-08 22:00:00]" in view
    assert "last at 2026-12-15 22:00:00]" in view


def test_many_pauses_are_counted():
    offsets = [5 * n + 100 * (n // 50) + 900 * (n >= 150) for n in range(400)]
    assert "since 22:15:45, the longest of 7 pauses]" in view_of(polls(offsets))


@pytest.mark.parametrize("seed", range(5))
def test_random_arrivals_and_noise_single_out_no_change(seed):
    chance = random.Random(seed)
    rows, now = [], 0
    for _ in range(500):
        now += chance.expovariate(1 / 40)
        rows.append(f"{polls([now])[0]} in {chance.randrange(100, 200)}ms")
    assert view_of(rows).count("similar line") == 1


@pytest.mark.parametrize(("usual", "other"), [("v1.14.2", "v1.15.0"), ("10.1.0.7", "10.1.0.9"), ("0.25", "0.75")])
def test_a_value_that_gives_way_for_a_while_is_shown_coming_and_going(usual, other):
    rows = [f"{clock(n)} INFO routed job {n} with {other if 100 <= n < 220 else usual}" for n in range(400)]
    view = view_of(rows)
    assert f"{rows[100]} [the similar line before has {usual}]" in view
    assert f"{rows[220]} [the similar line before has {other}]" in view


def test_versions_that_alternate_are_counted():
    rows = [f"{clock(n)} INFO client 4.{2 if n % 4 else 3}.1 connected" for n in range(400)]
    assert "300 have 4.2.1, 100 have 4.3.1" in view_of(rows)


def test_a_level_that_climbs_and_starts_again_shows_its_peak_and_its_falls():
    view = view_of([f"{clock(n)} INFO open handles: {1000 + n % 120 * 5}" for n in range(400)])
    assert "handles: 1595 [no similar line has more than 1595]" in view
    assert "handles: 1000 [a jump from 1595, 1 of 3 about as large]" in view


def test_a_slow_stretch_too_long_to_be_an_outlier_is_shown():
    rows = [f"{clock(n)} INFO query took {(900 if 150 <= n < 270 else 100) + n * 7 % 30}ms" for n in range(400)]
    assert "no similar line has more than 929ms" in view_of(rows)


def test_a_rising_count_adds_nothing():
    assert view_of([f"{clock(n)} INFO wrote block {1000 + n}" for n in range(400)]).count("similar line") == 1


def test_a_summary_gives_the_ends_of_dates_that_are_in_no_order():
    days = [f"{START + timedelta(days=(n * 37 + 11) % 300):%Y-%m-%d}" for n in range(300)]
    view = view_of([json.dumps({"licence": f"seat-{n}", "expires": day}) for n, day in enumerate(days)])
    assert f'earliest "{min(days)}", latest "{max(days)}"' in view


def test_a_range_of_ids_does_not_hide_that_one_repeats():
    rows = [f"{140 if n == 150 else n},widget number {n}" for n in range(1, 601)]
    assert "id: 1 to 600, median 301, 599 distinct" in view_of(["id,name", *rows])


@pytest.mark.parametrize("details", [[], ["  type: 'test'"]])
def test_taps_passes_make_one_gap(details):
    rows = ["TAP version 13"]
    for n in range(1, 61):
        rows += [f"# Subtest: case {n}", f"ok {n} - case {n}", "  ---", "  duration_ms: 0.25", *details, "  ..."]
    assert ": 60 passed]" in view_of([*rows, "1..60", "# tests 60", "# pass 60", "# fail 0"])
