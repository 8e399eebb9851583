"""Where the goldens are, and what goes into each.

- `fixed/` was recorded from the release, and never changes. If a test of it fails, mend the code.
- `current/` shows what infold does with new results today. To accept a change, run `record.py CASE`.
"""

import json
import re
import string
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import msgspec
from released import apis, conversations
from released.results import KINDS

import infold
from infold import markers
from infold.folders import router
from infold.settings import Settings
from infold.store import open_store
from infold.store.records import expand

FIXED = Path(__file__).parent / "fixed"
CURRENT = Path(__file__).parent / "current"
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')


def fixed(name):
    return json.loads((FIXED / f"{name}.json").read_bytes())


def current(name):
    return (CURRENT / f"{name}.txt").read_bytes().decode()


def fingerprint(data):
    return sha256(data).hexdigest()[:16]


def view(kind):
    result = KINDS[kind]
    return infold.fold(result.text, tool=result.tool, arguments=result.arguments)


def outline(case, home):
    """One line for each call of a conversation on an empty store, which stays the same when a view is reworded."""
    calls = case.calls()
    letters = {}
    lines = ["# second | results: . is unchanged, and each letter is one view | breakpoints | all other bytes"]
    for call, sent in zip(calls, conversations.send(case, calls, home=home), strict=True):
        texts = apis.results_in(case.wire, sent)
        results = ""
        for original, text in zip(apis.results_in(case.wire, call.body), texts, strict=True):
            if text == original:
                results += "."
            else:
                results += letters.setdefault(text, string.ascii_letters[len(letters)])
        breakpoints = " ".join(_breakpoints(json.loads(sent)))
        rest = fingerprint(_without(texts, sent))
        lines.append(f"{call.time - conversations.START:6} | {results} | {breakpoints} | {rest}")
    return "\n".join(lines) + "\n"


def _breakpoints(value, path=""):
    if isinstance(value, dict):
        if "cache_control" in value:
            yield f"{path}({value['cache_control'].get('ttl', '5m')})"
        for name, entry in value.items():
            yield from _breakpoints(entry, f"{path}/{name}")
    elif isinstance(value, list):
        for index, entry in enumerate(value):
            yield from _breakpoints(entry, f"{path}/{index}")


def _without(texts, body):
    return _JSON_STRING.sub(lambda found: b'""' if json.loads(found[0]) in texts else found[0], body)


def grammar():
    """What live conversations are signed over, or have read."""
    id = "0123456789abcd"
    texts = ["", "parcel\n", "Łódź\r\n", "half a pair: \ud83d"]
    written = [
        markers.marker(id, "what it says"),
        markers.gap(id, 4, 4),
        markers.gap(id, 4, 90, "87 passing tests"),
        markers.unfolded(id, "lines 1-2"),
        markers.unknown(id),
    ]
    readers = markers.ids_in, markers.unfolded_ids, markers.unknown_ids, markers.id_from
    return {
        "ids": {ascii(text): markers.id_of(text) for text in texts},
        "markers": {line: {reader.__name__: reader(line) for reader in readers} for line in written},
        "folders": {folder.name: {} for folder in router.built_in()},
        # As text, because the order of the keys is part of the cached prefix.
        "unfold tool": {
            api: json.dumps(infold.unfold_tool(api)) for api in ("anthropic", "openai", "responses", "gemini")
        },
    }


def written(case, home):
    """The keys, and the fields under each, that a conversation's first result leaves in an empty store."""
    conversations.send(case, case.calls()[:2], home=home)
    keys = {"originals": "id", "pins": "key, identity", "turns": "key, head, tip", "ledger": "conversation"}
    described = {}
    with closing(open_store(Settings(home=home))) as store, store.database.transaction() as run:
        for table, columns in keys.items():
            described[table] = {}
            for *key, data in run(f"SELECT {columns}, data FROM {table}", ()):
                fields = described[table].setdefault(" ".join(key), {})
                if table != "originals":
                    fields |= dict.fromkeys(msgspec.msgpack.decode(expand(data)))
    return described
