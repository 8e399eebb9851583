import os
import stat

import pytest

from infold import atomic


@pytest.mark.skipif(os.name == "nt", reason="modes")
def test_a_new_file_is_private_unless_it_is_to_be_like_any_other(tmp_path):
    private, ordinary, other = (tmp_path / name for name in "abc")
    atomic.write(private, b"")
    atomic.write(ordinary, b"", atomic.ORDINARY)
    other.write_bytes(b"")
    assert stat.S_IMODE(private.stat().st_mode) == 0o600
    assert ordinary.stat().st_mode == other.stat().st_mode


@pytest.mark.skipif(os.name == "nt", reason="links")
def test_nothing_is_written_through_a_link_that_has_the_drafts_name(tmp_path):
    file, other = tmp_path / "AGENTS.md", tmp_path / "other"
    other.write_bytes(b"mine")
    (tmp_path / "AGENTS.md.infold-draft").symlink_to(other)
    atomic.write(file, b"new")
    assert (file.read_bytes(), other.read_bytes()) == (b"new", b"mine")


def test_a_failed_write_leaves_no_draft(tmp_path):
    folder = tmp_path / "settings.json"
    folder.mkdir()
    with pytest.raises(OSError, match=r"settings\.json"):
        atomic.write(folder, b"{}")
    assert list(tmp_path.glob("settings*")) == [folder]
