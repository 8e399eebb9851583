import base64
import random
import re
from dataclasses import replace

import pytest
from support.structured import context_of, fold, views

from infold.folders import router
from infold.folders.kinds import markdown, prose
from infold.folders.kinds.blobs import BlobFolder
from infold.folders.kinds.html import HtmlFolder
from infold.folders.protocol import Hint
from infold.folders.unfold.unfolding import select
from infold.wire.model import Call

WORDS = "the service reads each record and writes a small index to disk before any client may ask for it".split()  # noqa: SIM905
HANZI = "服务读取每条记录并在客户端请求之前把索引写入磁盘"


def paragraphs(pick, chinese=False, count=400):
    for _ in range(count):
        yield "".join(pick.choices(HANZI, k=110)) + "。" if chinese else " ".join(pick.choices(WORDS, k=70)) + "."


def page(body):
    head = f"<head><title>Guide</title><style>{'p{color:red}' * 400}</style></head>"
    return f"<!DOCTYPE html>\n<html>{head}<body><nav>Home</nav>{body}<script>track()</script></body></html>"


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<h2>Set <b>up</b></h2><p>Run\n <code>make</code> &amp; go.", "## Set up\n\nRun `make` & go."),
        ("<p>See<a href='/a?b=1'> the docs </a>now", "See [the docs](/a?b=1) now"),
        ("<pre>if a:\n    <i>b</i>  # c\n\n\nd</pre>", "```\nif a:\n    b  # c\n\n\nd\n```"),
        ("<ul><li>a<ol><li>b</ol><li>c</ul>", "- a\n  1. b\n- c"),
        ("<table><tr><th>k<th>v<tr><td>a|b<td>2</table>", "|k|v|\n|-|-|\n|a\\|b|2|"),
        ("<p>10<sup>3</sup> for <del>$5</del> $4", "10^3 for ~~$5~~ $4"),
        ("<div id=app></div><script src='/app.js'></script>", "Script: /app.js"),
    ],
)
def test_html_as_markdown(html, expected):
    assert markdown.of_page(html) == expected


def test_a_page_loses_its_furniture_and_keeps_what_is_around_it():
    text = "HTTP/1.1 404 Not Found\n\n" + page("<h1>Lost</h1><p>No such page here.</p>") + "\ntook 3 ms\n"
    view = re.sub(r"\[infold \w+: HTML shown as Markdown.*\]", "MARKER", fold(text).text)
    assert view == "HTTP/1.1 404 Not Found\n\nMARKER\nTitle: Guide\n\n# Lost\n\nNo such page here.\ntook 3 ms\n"
    assert fold(text, command="cat index.html").text == text
    assert not fold(text, omit=False).omits


@pytest.mark.parametrize("unit", ["<div>", "<b></i>", "<table>"])
def test_endless_nesting_is_declined(unit):
    assert not views(HtmlFolder(), "<html>" + unit * 50_000)


@pytest.mark.parametrize("as_page", [False, True])
@pytest.mark.parametrize(
    ("request_", "planted"),
    [
        ("How do I rotate certificates?", "To rotate certificates, stop the service and do not skip the second step."),
        ("怎样轮换证书？", "轮换证书之前，必须先停止服务，不要跳过第二步。"),
        ("", "Warning: this erases the disk."),
    ],
)
def test_a_planted_passage_and_all_headings_stay_in_view(request_, planted, as_page):
    for seed in range(2):
        pick = random.Random(seed)
        parts = list(paragraphs(pick, chinese=not planted.isascii()))
        parts.insert(pick.randrange(len(parts)), planted)
        form = ("<h2>Part {}</h2>", "<p>{}</p>") if as_page else ("## Part {}\n\n", "{}\n\n")
        text = "".join(form[0].format(n) * (n % 10 == 0) + form[1].format(part) for n, part in enumerate(parts))
        folded = fold(page(text) if as_page else text, request_)
        assert folded.folders == ("html" if as_page else "prose",)
        assert len(folded.text) < len(text) / 2
        assert planted in folded.text
        assert all(f"## Part {n}\n" in folded.text for n in range(0, 400, 10))
        assert all(line in parts for line in folded.text.split("\n") if line.endswith((".", "。")))


@pytest.mark.parametrize("chinese", [False, True])
def test_a_document_of_ordinary_length_stays_whole(chinese):
    parts = list(paragraphs(random.Random(2), chinese, count=250))
    text = "\n\n".join(parts) + "\n"
    assert 80_000 < len(text.encode()) < prose.WHOLE_UP_TO
    assert fold(text, "Summarise this chapter.").text == text
    view = fold(page("".join(f'<p class="lead text-body mb-4">{part}</p>' for part in parts))).text
    assert all(part in view for part in parts)


@pytest.mark.parametrize(
    "call",
    [
        Call("1", "Bash", {"command": "gh pr view 8"}),
        Call("1", "Bash", {"command": "gh issue view 8 --json body --jq .body"}),
        Call("1", "Bash", {"command": "curl -s $API/issues/8 | jq -r .description"}),
        Call("1", "WebFetch", {"url": "https://example.test/guide"}),
    ],
    ids=["view", "jq", "curl", "tool"],
)
def test_a_fetched_body_keeps_the_log_that_it_quotes(call):
    log = "".join(f"09:{n // 60:02}:{n % 60:02} INFO served request {n}\n" for n in range(300))
    body = f"## What happens\n\n```\n{log}```\n\n## Wanted\n\n- [ ] It is quiet.\n"
    assert router.fold(body, replace(context_of(body), call=call), [], router.built_in()).text == body
    assert fold(body).omits


def test_gaps_in_prose_unfold_to_the_original():
    text = "\n\n".join(paragraphs(random.Random(1))) + "\n"
    view = fold(text).text
    assert view != text
    assert re.sub(r"\[infold \w+: unfold lines? ([\d-]+)\]\n", lambda gap: select(text, gap[1]), view) == text


PNG = b"\x89PNG\r\n\x1a\n" + random.Random(0).randbytes(9001)


@pytest.mark.parametrize(
    ("blob", "says"),
    [
        (base64.b64encode(PNG).decode(), "unfold line 2 for 12012 characters of base64 of a PNG image"),
        (base64.encodebytes(PNG + b"!").decode().strip(), "unfold lines 2-160 for"),
        (f'{{"image": "{base64.b64encode(PNG).decode()}"}}', "12012 characters of base64"),
        (PNG.hex(), "18018 characters of hex"),
        ("".join(f"function f{n}(a){{return a*{n}}};" for n in range(500)), "minified"),
        (PNG.decode(errors="replace"), "characters of binary data"),
    ],
    ids=["base64", "wrapped", "in json", "hex", "minified", "binary"],
)
def test_a_blob_is_described_and_an_error_beside_it_stays(blob, says):
    view = fold(f"Fetching the picture from the cache\n{blob}\nerror: the checksum does not match\n").text
    assert says in view
    assert "error: the checksum does not match" in view
    assert len(view) < 600


@pytest.mark.parametrize(
    "lines",
    [
        [random.Random(n).randbytes(32).hex() for n in range(200)],
        [f"src/Main/Java/Com/Example/Shop/Orders/Internal/Handlers/OrderHandler{n}" for n in range(200)],
        [base64.b64encode(PNG[:900]).decode()],
    ],
    ids=["hashes", "paths", "a key"],
)
def test_what_an_agent_may_copy_is_no_blob(lines):
    assert not views(BlobFolder(), "\n".join(lines))


def test_a_short_text_with_a_hint_for_less_detail():
    text = "Z(){a=1};" * 60
    assert fold(text, hint=Hint(detail=0.01)).text == text
