import pytest
from support import ledgers, samples
from support.billed import Desk, listing, request
from support.dialects import Step
from support.loopback import infold as run
from typer.testing import CliRunner

import infold
from infold import cli, markers, settings
from infold.errors import InfoldError
from infold.store import open_store, retention

ORIGINAL = listing(1).result
ID = markers.id_of(ORIGINAL)


def inspect(*arguments):
    return CliRunner().invoke(cli.build(), ["inspect", *arguments], catch_exceptions=False).output


def test_a_result_is_shown_with_its_view_and_the_reason():
    rows = Desk().play([listing(1)])
    said = inspect(f"[infold {ID.upper()}: anything]")
    assert "Bash: omits;" in said
    assert "\nomits: The view leaves text out" in said
    assert "folded as" in said
    assert f"request {rows[1].id}, conversation {rows[1].conversation}" in said
    assert f"| [infold {ID}: " in said.partition("\nView 1")[2]
    assert "more lines, which --full shows" in said
    whole = inspect(ID, "--full").partition("\nOriginal")[2].partition("\n\nView 1")[0]
    assert [line.partition(" | ")[2] for line in whole.splitlines()[1:]] == ORIGINAL.splitlines()


def test_an_aged_result_has_each_of_its_decisions():
    source = Step(samples.source(120), "Read", {"file_path": "orders.py"})
    rows = Desk().play([source, *map(listing, range(12))], gaps=[10] * 12 + [4000])
    said = inspect(id := markers.id_of(source.result))
    [aged] = [row for row in rows if any(act.aged and act.original == id for act in row.acts)]
    assert (
        said.index("Read: unchanged")
        < said.index("exact")
        < said.index("Read: aged")
        < said.index(aged.gate.partition(": ")[2].partition(",")[0])
    )
    assert "orders.py" in said
    assert "\naged: An old result got a smaller view" in said


def test_a_conversation_and_a_request():
    rows = Desk().play([listing(1), Step("ok")], gaps=[10, 10, 900])
    said = inspect(rows[0].conversation)
    assert all(f"{row.id}  context {row.usage.prompt:,} tokens" in said for row in rows)
    assert "Rewrites: the cache expired in a pause" in said
    assert "too small" in said
    said = inspect(rows[1].id)
    assert f"{rows[1].usage.read:,} read" in said
    assert f"{ID} Bash: omits" in said


def test_what_the_store_lacks_is_said():
    Desk().play([listing(1)])
    retention.purge(open_store(settings.load()), 1e12, everything=False)
    said = inspect(ID)
    assert "Bash: omits" in said
    assert "The original is not in the store" in said
    assert "No view is stored" in said


def test_a_result_that_the_ledger_never_saw():
    desk = Desk()
    desk.engine.fold_result(ORIGINAL)
    infold.compress(request(listing(2)))
    for id in ID, markers.id_of(listing(2).result):
        said = inspect(id)
        assert "by a hook or library, or `infold fold`" in said
        assert "(view 1, below)" in said
        assert f"| [infold {id}: " in said.partition("\nView 1")[2]


def test_escape_codes_do_nothing():
    codes = "\x1b]0;title\x07\x1b[2J\x9b31m\r\x08\u202e[bold]"
    original = f"{codes}\ud800\n{ORIGINAL}"
    desk = Desk()
    desk.engine.store.save({markers.id_of(original): original}, [], desk.now)
    [_, row] = desk.play([Step(ORIGINAL, tool=codes)], model=codes)
    for id in markers.id_of(original), ID, row.id, row.conversation:
        said = inspect(id)
        assert r"\x1b]0;title\x07\x1b[2J\x9b31m\r\x08\u202e[bold]" in said
        assert said.replace("\n", "").isprintable()


@pytest.mark.parametrize("id", [ID, "c" * 16, "0" * 32])
def test_an_id_that_is_absent_or_another_tenants(id):
    ledgers.record([ledgers.row()], tenant="ann")
    with pytest.raises(InfoldError, match=f"nothing has the id {id}"):
        inspect(id)


def test_the_command_names_a_tenant_and_a_bad_id():
    ledgers.record([ledgers.row()], tenant="ann")
    assert b"Cost, measured: $0.06" in run("inspect", "c" * 16, "--tenant", "ann").stdout
    done = run("inspect", "nonsense")
    assert done.returncode == 2
    assert done.stderr.startswith(b"infold: that is not an id")
