"""Ledger rows for a run by hook, from a transcript. The real client's are checked in tests/clients."""

from contextlib import closing

from support.sessions import Session

from infold import settings
from infold.agents import hook_ledger
from infold.policy.ledger import Act
from infold.store import open_store
from infold.transcripts import read

ID = "abcdefghijklmn"


def test_a_fold_saves_in_each_later_request_and_a_fetch_costs(tmp_path):
    session = Session(tmp_path).bash("./soak", f"[infold {ID}: 1 of 900 lines]")
    path = session.bash("ls", "a.py").done().write(tmp_path / "projects/p/abc.jsonl")
    (conversation,) = read([path])
    call = conversation.messages[1]["content"][-1]["id"]
    folds = {call: [Act(call, ID, "Bash", ("log",), 9100, 100, True, "by hook")]}

    with closing(open_store(settings.load())) as store:
        paths = hook_ledger.transcripts_of("abc", tmp_path)
        before, *after = hook_ledger.record(store, paths, folds, 0, "work")
        assert [row.usage for row in (before, *after)] == [usage for usage in conversation.usage if usage]
        assert before.baseline.prompt < before.usage.prompt  # The unfold tool's definition is infold's cost.
        assert all(8500 < row.baseline.prompt - row.usage.prompt < 9000 for row in after)
        assert [len(row.acts) for row in after] == [1, 0]

        session.call("mcp__infold__unfold", {"id": ID}, f"[infold {ID}: unfolded lines 1-9 of 9]\n" + "word " * 4000)
        session.done().write(path)
        resumed = hook_ledger.record(store, paths, {}, 0, "work")
        assert len(list(store.rows())) == 3 + len(resumed)
    fetch = resumed[-1]
    assert (fetch.purpose, fetch.fetched, fetch.baseline.prompt) == ("fetch", ("Bash",), 0)
    assert 4500 < fetch.removed["Bash"] < 5100
