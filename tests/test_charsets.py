import pytest

from infold import charsets, settings, transcripts

MARKED = ["utf-8", "utf-16-le", "utf-16-be"]


@pytest.mark.parametrize("encoding", MARKED)
def test_a_marked_file_is_read_and_can_be_written_back(encoding):
    data = "\ufeffCafé\r\n".encode(encoding)
    assert charsets.decode(data) == "Café\r\n"
    assert "\ufeffCafé\r\n".encode(charsets.of(data)) == data


@pytest.mark.parametrize("data", [b"", b"\xff", b"a\x00b\x00", "aé€".encode()])
def test_a_file_with_no_mark_is_utf8(data):
    assert charsets.of(data) == "utf-8"


@pytest.mark.parametrize("encoding", MARKED)
def test_marked_settings_are_read(encoding, home):
    home.mkdir()
    (home / "config.toml").write_bytes('\ufeffproject = "café"\r\n'.encode(encoding))
    assert settings.load().project == "café"


@pytest.mark.parametrize("encoding", MARKED)
def test_a_marked_conversation_over_many_lines_is_read(encoding, tmp_path):
    text = '\ufeff[\n{"role": "user", "content": "Hi"},\n{"role": "assistant", "content": "Hello"}\n]'
    (tmp_path / "chat.json").write_bytes(text.encode(encoding))
    [conversation] = transcripts.read([tmp_path / "chat.json"])
    assert len(conversation.messages) == 2
