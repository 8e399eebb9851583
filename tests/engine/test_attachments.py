"""Images, documents and large blocks: `--fold-media`, `--max-image` and `--full`."""

import base64
import io
import json
from functools import cache

import pytest
from PIL import Image
from support import signing
from support.dialects import CHAT, GEMINI, RESPONSES
from support.working import Work, source

import infold
from infold import markers, settings
from infold.errors import SettingError
from infold.wire import formats


@cache
def png(shade, size=(1920, 1080)):
    saved = io.BytesIO()
    Image.new("RGB", size, (shade, 0, 0)).save(saved, "PNG")
    return base64.b64encode(saved.getvalue()).decode()


def image(shade):
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": png(shade)}}


def size_of(data):
    return Image.open(io.BytesIO(base64.b64decode(data))).size


def shoot(work, *shades, **more):
    for shade in shades:
        work.call("screenshot", {"page": f"/{next(work.numbers)}"}, [image(shade)], **more)


def shown(work):
    return [view[0].get("text", "image") for view in work.views if isinstance(view, list)]


def test_without_a_switch_no_image_changes():
    work = Work(signing.UNBOUND)
    shoot(work, 1, 1, 2, 3, 4)
    work.chores(after=4000)
    assert shown(work) == ["image"] * 5


def test_a_repeated_screenshot_refers_to_one_that_can_be_found():
    work = Work(fold_media=True)
    shoot(work, 1, 1, 2, 1)
    work.chores(2)
    first, again, second, once_more = shown(work)
    assert first == second == "image" and again.endswith("exactly as the last image shown above]")
    assert once_more.endswith("exactly as in the result of screenshot /0]")
    assert work.row.tokens_before - work.row.tokens_after > 5000


def test_old_screenshots_age_and_unfold_gives_the_image_back():
    work = Work(signing.UNBOUND, fold_media=True)
    shoot(work, 1, 2, 3, 4)
    shoot(work, 1, after=4000)
    work.chores()
    *aged, recent, newest, first_again = shown(work)
    assert all("unfold to see it" in view for view in aged) and recent == newest == first_again == "image"
    call = {"type": "tool_use", "id": "a", "name": "unfold", "input": {"id": markers.ids_in(aged[0])[0]}}
    assert infold.handle_unfold(call)["content"][1] == image(1)


def test_an_image_that_was_unfolded_stays_an_image():
    work = Work(fold_media=True)
    shoot(work, 1)
    page = {"type": "text", "text": markers.unfolded(markers.id_of("x"), "an image")}
    work.call("unfold", {"id": markers.id_of("x")}, [page, image(1)])
    work.chores()
    assert work.views[1][1] == image(1)


@pytest.mark.parametrize(
    "attachment",
    [
        {"type": "text", "text": source(1)},
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": source(1)}},
        {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0xLjQK"}},
        image(1),
    ],
    ids=["text", "text document", "pdf", "image"],
)
@pytest.mark.parametrize("flags", [{"full": True}, {"fold_media": True}], ids=str)
def test_a_users_repeated_attachment_becomes_a_reference_only_under_full(attachment, flags):
    work = Work(**flags)
    for question in "What is this?", "And why?":
        work.send({"type": "text", "text": "Ask me."})
        work.chat.add("user", attachment, {"type": "text", "text": question})
    work.chores(2)
    first, second = (work.sent["messages"][at]["content"] for at in (2, 4))
    assert first[0] == attachment and second[1]["text"] == "And why?"
    assert ("again, exactly as" in json.dumps(second[0])) == ("full" in flags)


def test_what_the_user_typed_is_never_shortened():
    work = Work(full=True)
    for _ in range(2):
        work.end_turn(source(1))
    work.chores()
    assert json.dumps(work.sent).count("step_1_7(") == 2


def test_a_reference_to_an_image_that_a_checkpoint_drops_is_the_image_again():
    work = Work(fold_media=True, mode="checkpoint", context_budget=16_000, remaining_calls=100)
    shoot(work, 1)
    work.read(*range(6), output=300)
    work.chores(3)
    shoot(work, 1)
    work.chores()
    work.end_turn()
    assert shown(work)[1] != "image"
    work.chores(after=4000)
    assert work.checkpoint and shown(work) == ["image"]


def test_an_image_is_shrunk_at_first_sight_and_stays_so_without_the_flag():
    work = Work(max_image="1280x720")
    shoot(work, 1)
    work.chores()
    work.flags = {}
    work.restart()
    work.chores()
    assert size_of(work.views[0][0]["source"]["data"]) == (1280, 720)
    assert work.row.tokens_before - work.row.tokens_after == 2691 - 1196


@pytest.mark.parametrize(
    "tool",
    [
        {"type": "computer_20251124", "name": "computer"},
        {"name": "click", "input_schema": {"properties": {"x": {"type": "number"}, "y": {"type": "number"}}}},
    ],
)
def test_no_image_is_shrunk_for_a_model_that_points_at_pixels(tool):
    work = Work(max_image="1280x720")
    shoot(work, 1, tools=[tool])
    work.chores(tools=[tool])
    assert work.views[0] == [image(1)]


@pytest.mark.parametrize(
    ("dialect", "part"),
    [
        (CHAT, {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{png(1)}"}}),
        (RESPONSES, {"type": "input_image", "image_url": f"data:image/png;base64,{png(1)}"}),
        (GEMINI, {"inlineData": {"mimeType": "image/png", "data": png(1)}}),
    ],
    ids=["chat", "responses", "gemini"],
)
def test_the_other_apis_get_parts_of_their_own_shape(dialect, part, monkeypatch):
    monkeypatch.setenv("INFOLD_FULL", "1")
    monkeypatch.setenv("INFOLD_MAX_IMAGE", "640x480")
    wire, body = formats.WIRES[dialect.name], dialect.request()
    holder = "parts" if dialect is GEMINI else "content"
    body[wire.history].append({"role": "user", holder: [part, part]})
    first, second = wire.item(infold.compress(body).messages[-1]).blocks
    # Gemini's price does not depend on an image's size.
    assert first.media[0].width == (1920 if dialect is GEMINI else 640)
    assert second.kind == "text" and "the same image again" in second.text


def test_a_size_that_is_none_is_refused_by_name():
    with pytest.raises(SettingError, match="--max-image: expected a width and a height"):
        settings.load(max_image="large")


def test_an_image_that_infold_cannot_name_still_counts_as_the_last_one_shown():
    work = Work(fold_media=True)
    shoot(work, 1)
    work.call("photo", {}, [{"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}])
    shoot(work, 1)
    work.chores()
    assert shown(work)[2].endswith("exactly as in the result of screenshot /0]")


def test_no_reference_counts_past_another_that_may_become_an_image_again():
    work = Work(fold_media=True)
    shoot(work, 1, 2, 1, 2)
    work.chores()
    assert "the last image" not in shown(work)[3]


def said_after(work, *messages):
    """The last of these messages of the user, as it goes out."""
    for texts in messages:
        work.send({"type": "text", "text": "Ask me."})
        work.chat.add("user", *({"type": "text", "text": text} for text in texts))
    work.prepare()
    return [block["text"] for block in work.sent["messages"][-1]["content"]]


def test_a_text_is_not_named_by_a_start_that_another_version_shares():
    first, second = source(1), source(1) + "# Changed."
    reference, _ = said_after(Work(full=True), (first, "Old."), (second, "New."), (first, "Which is this?"))
    assert reference.endswith('exactly as in the message that says "Old."]')


def test_a_clients_reminder_is_not_taken_for_what_the_user_typed():
    message = ["<system-reminder>Mind the date.</system-reminder>", source(1)]
    assert said_after(Work(full=True), message, message) == message


def test_a_screenshot_does_not_age_on_an_api_where_unfold_cannot_return_it():
    work = Work(fold_media=True, cache_alive=0, remaining_calls=100)
    shots = [[{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{png(n)}"}}] for n in range(8)]
    for count in range(1, 9):
        exchange = work.engine.prepare(formats.CHAT, json.dumps(CHAT.request(*shots[:count])).encode())
        work.engine.answered(exchange, None)
    assert exchange.body.count(b"data:image/png") == 8
