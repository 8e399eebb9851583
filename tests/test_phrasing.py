from infold.phrasing import counted, plain


def test_only_one_is_singular():
    assert [counted(count, "call") for count in (0, 1, 2, 1000)] == ["0 calls", "1 call", "2 calls", "1,000 calls"]


def test_plain_text_keeps_its_letters_and_gives_a_terminal_no_orders():
    assert plain("é 蓝\x1b[2J\n\u202e\ud83d") == "é 蓝?[2J???"
