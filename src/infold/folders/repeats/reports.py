"""A subagent's report that a client returns a second time, as Codex does on closing an agent that it has waited for.

Reports are exempt from folding, and the first copy always stays. The second is one long string in a JSON object, so no
comparison of lines would find it.
"""

import re
from collections.abc import Sequence

from infold import markers
from infold.calls import reads
from infold.folders.protocol import Context, Folded, Shown
from infold.folders.repeats.repeats import NAME

_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?')
_SHORTEST = 600  # Characters.
_QUOTED = 60


def without_repeat(original: str, context: Context, shown: Sequence[Shown]) -> Folded | None:
    if not original.startswith("{") or reads.reads_rules(context.call):
        return None
    report = max(_STRING.findall(original), key=len, default="")
    if len(report) < _SHORTEST or not report.endswith('"'):
        return None

    opening = report[1 : 1 + _QUOTED]
    earlier = [one for one in shown if not one.is_argument and f'"{opening}' in one.view]
    # The opening words are how the model finds it, so no other report may start with them.
    if not earlier or any(one.view.count(f'"{opening}') != one.view.count(report) for one in earlier):
        return None
    source = next((one for one in reversed(earlier) if reads.is_exempt(one.call)), None)
    if source is None:  # Only an exempt result is sure to stay in view. Any other may age.
        return None
    says = f"the same text, whole, as “{opening}…” in the earlier {source.call.name[:_QUOTED]}"
    text = original.replace(report, markers.marker(context.id, says), 1)
    return Folded(text, folders=(NAME,), refers=(source.key,), reason=f"lossless: {NAME}")
