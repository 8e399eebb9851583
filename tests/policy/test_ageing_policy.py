from infold.policy import ageing
from infold.policy.ageing import Candidate, Subject
from infold.policy.gate import Terms

WARM, COLD = (Terms(1.25, 0.1, 5, remaining=40, alive=alive) for alive in (1, 0))
APP = frozenset({"app.py"})
READ, EDIT = Subject("read app.py", APP), Subject("", APP, APP)


def result(age, subject=None, **more):
    sizes = {"original": 3000, "size": 3000, "views": {"outline": 300}}
    return Candidate(100 - age, age, subject or Subject(), **sizes | more)


def going(*results, terms=WARM, context=50_000):
    return [edit.result for edit in ageing.choose(results, terms, context).edits]


def test_recent_results_stay_even_when_the_rewrite_is_free():
    assert going(result(2), result(1), terms=COLD) == [0]


def test_a_file_stays_while_it_is_worked_on_however_old_the_read():
    assert going(result(50, READ), Candidate(99, 1, EDIT)) == []
    assert going(result(50, READ), Candidate(99, 1, Subject("another part", APP))) == []
    assert going(result(50, READ), Candidate(99, 1, Subject("", frozenset({"other.py"})))) == [0]


def test_stale_reads_and_superseded_runs_go_first():
    assert going(result(3, READ)) == []
    assert going(result(4, READ), Candidate(97, 3, EDIT)) == [0]
    assert going(result(2, READ), result(1, READ)) == [0]


def test_a_failure_stays_longer_unless_it_has_been_run_again():
    failed = Subject("pytest", failed=True)
    assert going(result(5, failed)) == []
    assert going(result(5, failed), result(1, failed)) == [0]
    assert going(result(20, failed)) == [0]


def test_text_that_a_live_view_refers_to_stays_unless_the_view_needs_little_of_it():
    source = result(30, shown="source")
    assert going(source, result(1, size=50, refers=("source",))) == []
    assert going(source, result(1, size=2900, refers=("source",))) == [0]
    assert going(source, result(20, size=1000, refers=("source",))) == [0, 1]


def test_a_saving_below_the_expected_cost_of_a_fetch_is_not_taken():
    small = result(3, original=150, size=150, views={"outline": 80})
    assert going(small, context=5000) == [0]
    assert going(small, context=900_000) == []


def test_a_result_sent_unfolded_takes_its_first_sight_view_until_it_may_be_outlined():
    both, plain = {"outline": 300, "first_sight": 900}, {"first_sight": 900}
    choice = ageing.choose([result(9, views=both), result(8, views=plain), result(1, views=both)], WARM, 9000)
    assert [edit.removed for edit in choice.edits] == [2700, 2100, 2100]
    assert choice.kinds == {0: "outline", 1: "first_sight", 2: "first_sight"}


def test_a_lossless_view_wins_where_an_outline_saves_less_than_its_fetches_cost():
    dump = result(5, READ, original=90_000, size=90_000, views={"outline": 300, "lossless": 9000})
    assert ageing.choose([dump], WARM, 100_000).kinds == {0: "lossless"}


def test_fetches_are_likelier_for_large_young_files():
    results = [result(4, READ, original=9000), result(4, READ), result(4), result(90)]
    chances = [ageing.fetch_chance(each, "outline") for each in results]
    assert chances == sorted(set(chances), reverse=True)
