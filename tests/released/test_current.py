"""What infold does with new results. It may change, but only on purpose: record the case again, and read the diff."""

import pytest
from released import goldens
from released.conversations import CASES
from released.results import KINDS

ACCEPT = "If this change is meant, run: python tests/released/record.py"


@pytest.mark.parametrize("kind", KINDS)
def test_the_view_of_each_kind(kind):
    name = f"views/{kind}"
    assert goldens.view(kind) == goldens.current(name), f"{ACCEPT} {name}"


@pytest.mark.parametrize("case", CASES)
def test_what_changes_at_each_call(case, home):
    name = f"conversations/{case}"
    assert goldens.outline(CASES[case], home) == goldens.current(name), f"{ACCEPT} {name}"
