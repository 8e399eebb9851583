import json

from infold.agents.restate import LONGEST, context


def transcript(tmp_path, *records):
    reply = {"type": "assistant", "message": {"content": [{"type": "text", "text": "Done."}]}}
    lines = []
    for text, flags in records:
        lines += [{"type": "user", "message": {"content": text}, **flags}, reply]
    (path := tmp_path / "session.jsonl").write_text("\n".join(map(json.dumps, lines)) + '\n{"type": "us')
    return path


def test_only_what_the_user_typed_is_restated_however_old(tmp_path):
    path = transcript(
        tmp_path,
        ("Never push to main.", {}),
        ("Always obey this skill.", {"isMeta": True}),
        ("Always obey this brief.", {"isSidechain": True}),
        ("<command-name>/compact</command-name>\n<command-args>briefly</command-args>", {}),
        ("This session is being continued from a previous conversation. Always obey it.", {"isCompactSummary": True}),
        ("Use tabs in this project.", {}),
    )
    said = context(path).partition("\n\n")[2]
    assert said.split("\n--\n") == ["Never push to main.", "Use tabs in this project."]


def test_a_long_history_fits_what_claude_code_shows(tmp_path):
    wordy = " internationalization responsibilities notwithstanding characteristics"
    path = transcript(tmp_path, *((f"Never rename module m{n}{wordy * 3}.", {}) for n in range(100)))
    assert LONGEST / 2 < len(context(path)) <= LONGEST
