from infold.engine.faults import Faults
from infold.errors import StoreError


def test_each_cause_is_told_once_and_a_lasting_fault_ever_more_rarely(caplog):
    faults = Faults()
    for cause in ["locked"] * 5 + ["full"] * 2 + [f"other {n}" for n in range(8, 41)]:
        faults.report("store", StoreError(cause))
    told = [(line.partition(" in ")[0], line.rpartition(": ")[2]) for line in caplog.messages]
    first = [("fault", cause) for cause in ("locked", "full", "other 8")]
    assert told == [*first, ("fault 16", "other 16"), ("fault 32", "other 32")]
    assert faults.counts == {"store": 40}
