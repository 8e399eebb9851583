import base64
import json
import struct
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.dialects import DIALECTS, GEMINI, MESSAGES, RESPONSES, Step, results_in

from infold.policy import media, models
from infold.wire import answer, edits, formats, jsontext
from infold.wire.media import measure
from infold.wire.model import Usage
from infold.wire.reader import Reader
from infold.wire.request import read

TEXT = st.text(st.characters(codec=None) | st.sampled_from('"\\{}[],:\n'), max_size=20)
KEYS = st.sampled_from(
    ["role", "type", "content", "text", "parts", "output", "name", "tool_calls", "function", "tools"]
)
WORDS = st.sampled_from(["tool_result", "tool_use", "tool", "assistant", "image", "function_call_output", "namespace"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS | TEXT, inner, max_size=4),
    max_leaves=15,
)


@given(st.sampled_from(DIALECTS), st.lists(st.tuples(TEXT, TEXT), max_size=4), VALUES, st.sampled_from([None, 0, 2]))
def test_splicing_changes_result_text_and_no_other_byte(dialect, pairs, extra, indent):
    def spelled(texts):
        steps = [Step(text, arguments={"extra": extra}) for text in texts]
        return json.dumps(dialect.request(*steps, extra=extra), indent=indent).encode()

    body = spelled(original for original, _ in pairs)
    request = read(formats.WIRES[dialect.name], body)
    found = [(at, result) for at, item in enumerate(request.items) for block in item.blocks for result in block.results]
    assert [result.text for _, result in found] == results_in(dialect, body)
    views = [(*place, json.dumps(view).encode()) for place, (_, view) in zip(found, pairs, strict=True)]
    wanted = [edits.Replace(request.path_to(index, result.path), view) for index, result, view in views]
    assert edits.render(request, wanted) == spelled(view for _, view in pairs)


@given(st.sampled_from(list(formats.WIRES.values())), st.lists(VALUES, max_size=4), VALUES)
def test_no_shape_of_json_makes_a_wire_format_raise(wire, history, other):
    fields = dict.fromkeys(["tools", "system", "tool_choice", "toolConfig", "context_management", "model"], other)
    request = read(wire, json.dumps({wire.history: history, **fields}).encode())
    assert len(request.items) == len(history) and request.traits
    assert all(item.digest and item.tokens >= 0 for item in [request.tools, request.system, *request.items])
    event = dict.fromkeys(["usage", "message", "response", "choices", "candidates", "usageMetadata", "output"], history)
    assert answer.read(wire, 200, json.dumps(event | {"usage": other}).encode()).status == 200


def test_of_duplicate_keys_the_last_is_the_one_replaced():
    body = b'{"a": "x", "n": 1, "a": "xy", "n": 12, "a": "x"}'
    [a, n] = jsontext.locate(body, [("a",), ("n",)])
    assert jsontext.splice(body, [(a, b'"A"'), (n, b"N")]) == b'{"a": "x", "n": 1, "a": "xy", "n": N, "a": "A"}'


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.name)
def test_usage_is_the_same_whole_streamed_or_with_other_line_ends(dialect):
    wire, stream = formats.WIRES[dialect.name], dialect.stream()
    for body in (json.dumps(dialect.reply()).encode(), stream, stream.replace(b"\n", b"\r\n")):
        heard = answer.read(wire, 200, body)
        assert heard.finished and heard.usage == Usage(input=100, read=900, output=7)
    assert not answer.read(wire, 200, stream[:150]).finished
    assert answer.read(wire, 200, dialect.stream(fresh=0, read=0)).usage is None


def test_usage_is_read_from_bedrocks_binary_stream():
    def frame(event):
        payload = json.dumps({"bytes": base64.b64encode(event).decode()}).encode()
        return struct.pack(">III", 16 + 5 + len(payload), 5, 0) + b"heads" + payload + bytes(4)

    events = [line[6:] for line in MESSAGES.stream().splitlines() if line.startswith(b"data: ")]
    heard = answer.read(formats.MESSAGES, 200, b"".join(map(frame, events)))
    assert heard.finished and heard.usage == Usage(input=100, read=900, output=7)


def test_gemini_is_read_inside_code_assists_envelope():
    body = json.dumps({"model": "gemini-3-pro", "request": GEMINI.request("text")}).encode()
    request = read(formats.GEMINI, body)
    assert request.model == "gemini-3-pro" and request.offers_unfold and len(request.items) == 3


@pytest.mark.parametrize(
    ("dialect", "fields", "edits"),
    [
        (MESSAGES, {"context_management": {"edits": [{"type": "clear_thinking_20251015"}]}}, False),
        (MESSAGES, {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}}, True),
        (RESPONSES, {"truncation": "auto"}, True),
    ],
)
def test_when_the_server_may_change_what_the_model_sees(dialect, fields, edits):
    assert formats.WIRES[dialect.name].traits(fields).server_edits is edits


def png(width, height, padding=0):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    data = b"\x89PNG\r\n\x1a\n" + struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    return base64.b64encode(data + bytes(padding)).decode()


@pytest.mark.parametrize(
    ("encoded", "provider", "model", "tokens"),
    [
        (png(1000, 1000, padding=3_000_000), "anthropic", "claude-sonnet-4-5", 36 * 36),
        (png(8000, 8000), "anthropic", "claude-sonnet-4-5", 1568),
        (png(8000, 8000), "anthropic", "claude-opus-5-6", 4784),
        ("data:image/png;base64," + png(1024, 1024), "openai", "gpt-4o", 85 + 170 * 4),
        (png(1024, 1024), "openai", "gpt-5.5", round(32 * 32 * 1.2)),
        (png(9, 9), "gemini", "gemini-3-pro", 1120),
        (png(9, 9), "openai", "google/gemini-3-pro", 1120),
        ("A" * 4_000_000, "anthropic", "claude-sonnet-4-5", 1600),
        (png(9, 9)[:16], "anthropic", "claude-sonnet-4-5", 1600),
        (base64.b64encode(b"%PDF-1.4 /Type /Pages" + b" /Type /Page" * 3).decode(), "gemini", "gemini-3-pro", 3 * 560),
    ],
    ids=range(10),
)
def test_media_are_priced_by_their_dimensions(encoded, provider, model, tokens):
    assert media.tokens(measure(encoded), provider, model) == tokens


@pytest.mark.parametrize(
    ("model", "binds"),
    [
        *(
            (name, True)
            for name in ["claude-opus-5-6", "claude-haiku-5-5", "claude-fable-5-1", "claude-opus-6", "alias"]
        ),
        *((name, True) for name in ["claude-opus-5-10", "anthropic/claude-sonnet-5.6", "claude-opus-5-6-20261001"]),
        *((name, False) for name in ["claude-sonnet-4-5-20250929", "claude-opus-4-20250514", "claude-3-7-sonnet"]),
        *((name, False) for name in ["claude-opus-5", "us.anthropic.claude-opus-4-1-v1:0", "claude-opus-4-8[1m]"]),
    ],
)
def test_which_models_bind_thinking(model, binds):
    assert models.of(model, "anthropic").binds_thinking is binds


@given(st.sampled_from(DIALECTS), st.lists(TEXT, min_size=1, max_size=3), st.sampled_from([b"", b',"messages":[{}]']))
def test_a_body_reads_the_same_whether_or_not_it_continues_a_recent_one(dialect, more, ending):
    def facts(request):
        return request.starts, [item.raw for item in request.items], request.fields.span, request.fields.spans

    wire, earlier = formats.WIRES[dialect.name], [f"result {n}" for n in range(6)]
    body = json.dumps(dialect.request(*earlier, *more, last=1)).encode()[:-1] + ending + b"}"
    reader = Reader()
    reader.read(wire, json.dumps(dialect.request(*earlier)).encode())
    assert facts(reader.read(wire, body)) == facts(read(wire, body))
    assert reader.read(wire, body[:-1]) is None
