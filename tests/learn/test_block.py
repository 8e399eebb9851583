import os
import stat

import pytest

from infold import tokens
from infold.errors import InfoldError
from infold.learn.block import Instructions

ONE, TWO = ("00000001", "Do `one`."), ("00000002", "Do `two`.")
QUOTED = "Notes on <!-- infold:begin -->\n```md\n<!-- infold:begin -->\n- example\n<!-- infold:end -->\n```\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "project" / "CLAUDE.local.md"


def apply(path, *rules, cap=800, retired=()):
    instructions = Instructions(path)
    instructions.write(instructions.merged(rules, 5, cap, retired)[0])
    return [rule.text for rule in Instructions(path).applied()]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (QUOTED, "utf-8"),
        (QUOTED.replace("\n", "\r\n"), "utf-8-sig"),
        ("Café\r\nno last line end", "cp1252"),
        ("Café\r\n", "utf-16"),
        ("```\nnever closed\n", "utf-8"),
    ],
)
def test_a_second_run_adds_to_the_first_and_the_users_bytes_stay(path, text, encoding):
    path.parent.mkdir()
    path.write_bytes(before := text.encode(encoding))
    apply(path, ONE)
    assert apply(path, TWO, ONE) == ["Do `one`.", "Do `two`."]
    after = path.read_bytes()
    assert after.startswith(before)
    assert after.decode(encoding).count("\r\n") == after.decode(encoding).count("\n") * ("\r" in text)
    apply(path, ONE, TWO)
    assert path.read_bytes() == after
    assert [file.name for file in path.parent.iterdir()] == [path.name]


def test_the_users_edits_and_deletions_stand(path):
    apply(path, ONE, TWO)
    lines = [line for line in path.read_text().splitlines() if "`two`" not in line]
    path.write_text("\n".join(lines).replace("- Do `one`.", "My own line\n- Mine.") + "\nAfter\n")
    assert apply(path, ONE, TWO, ("00000003", "Three.")) == ["Mine.", "Three."]
    assert "My own line\n" in path.read_text()
    assert path.read_text().endswith("-->\nAfter\n")


def test_the_cap_keeps_the_best_and_never_evicts(path):
    rules = [(f"{n:08x}", f"Rule number {n} of many.") for n in range(50)]
    kept = apply(path, *rules, cap=150)
    assert 0 < len(kept) < 50
    assert kept == [text for _, text in rules[: len(kept)]]
    assert tokens.count(path.read_text()) <= 150
    assert apply(path, ("ffffffff", "New."), cap=10) == kept


def test_a_retired_rule_goes(path):
    apply(path, ONE, TWO)
    assert apply(path, ONE, retired=[ONE[0]]) == ["Do `two`."]


def test_a_broken_block_is_left_alone(path):
    path.parent.mkdir()
    path.write_text("Mine\n<!-- infold:begin -->\nMine too\n")
    with pytest.raises(InfoldError, match="see line 2"):
        Instructions(path)


def test_a_change_made_meanwhile_is_not_overwritten(path):
    apply(path, ONE)
    instructions = Instructions(path)
    path.write_text("Mine")
    with pytest.raises(InfoldError, match="changed while"):
        instructions.write("Ours")
    assert path.read_text() == "Mine"


@pytest.mark.skipif(os.name == "nt", reason="links and modes")
def test_links_and_modes_are_kept(path, tmp_path):
    real = tmp_path / "AGENTS.md"
    real.write_text("Mine\n")
    real.chmod(0o640)
    path.parent.mkdir()
    path.symlink_to(real)
    apply(path, ONE)
    assert path.is_symlink()
    assert ("`one`" in real.read_text(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o640)
