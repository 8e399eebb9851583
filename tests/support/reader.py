"""Reads views as a model must: from their words alone. A line is (its number or None, its text)."""

import re

REFERENCE = re.compile(
    r"""\[infold(?:[ ]\w+)?:[ ]same[ ]as[ ](?:
      lines?[ ](?P<first>\d+)(?:-(?P<last>\d+))?
    | (?:\d+[ ]lines|line)[ ]“(?P<opening>[^”]*?)…?”(?:[ ]to[ ]“(?P<closing>[^”]*?)…?”)?
    | (?P<whole>all[ ]\d+[ ]lines|the[ ]one[ ]line)
    | the[ ](?:(?P<period>\d+)[ ]lines|line)[ ]just[ ]above.*,[ ]over[ ]and[ ]over[ ]for[ ](?P<total>\d+)[ ]lines
    )(?:[ ](?P<where>above|there|of[ ].*?))?(?:,[ ]here[ ](?P<number>\d+)-\d+)?\]""",
    re.VERBOSE,
)
THINNED = "line numbers thinned to N→]"


def visible(view):
    """The lines of a view, with thinned numbers counted back in. A marker's number is "marker"."""
    lines, is_thinned = [], False
    for line in view.removesuffix("\n").split("\n"):
        kept = re.match(r"(\d+)→" if is_thinned else r" *(\d+)\t", line)
        if line.startswith("[infold"):
            is_thinned |= line.endswith(THINNED)
            lines.append(("marker", line))
        elif kept:
            lines.append((int(kept[1]), line[kept.end() :]))
        else:
            lines.append((lines[-1][0] + 1 if is_thinned else None, line))
    return lines


def read(view, earlier):
    """Follows each reference, and fails if its words could lead to two different texts.

    `earlier` holds the name and the view of each earlier result.
    """
    seen = visible(view)
    lines, meant = [], []
    for at, (number, text) in enumerate(seen):
        if number != "marker":
            lines.append((number, text))
        elif not text.endswith(THINNED):
            says = REFERENCE.fullmatch(text)
            assert says, text
            if says["total"]:
                one_round = lines[-int(says["period"] or 1) :]
                lines += (one_round * int(says["total"]))[: int(says["total"])]
                continue
            if says["where"] == "above":
                meant = [seen[:at]]
            elif says["where"] != "there":
                meant = [visible(one) for one in _named(says["where"], earlier)]
            lines += _passage(says, meant)
    return lines


def _named(where, earlier):
    if id := re.search(r"(?:result |\()(\w{14})\)?$", where):
        return [view for _, view in earlier if f"[infold {id[1]}: " in view]
    which, name = re.fullmatch(r"of the (previous|earlier) (.*)", where).groups()
    views = [view for one, view in earlier if one == name]
    return views[-1:] if which == "previous" else views


def _passage(says, meant):
    readings = [reading for there in meant for reading in _readings(says, there)]
    whole = [reading for reading in readings if all(number != "marker" for number, _ in reading)]
    assert len({tuple(text for _, text in reading) for reading in whole}) == 1, (says[0], readings)
    if says["number"]:
        return [(number, text) for number, (_, text) in enumerate(whole[0], int(says["number"]))]
    return whole[0]


def _readings(says, there):
    if says["whole"]:
        yield there
    for start, (number, text) in enumerate(there):
        if says["first"] and number == int(says["first"]):
            yield there[start : start + int(says["last"] or number) - number + 1]
        elif says["opening"] and text.strip().startswith(says["opening"]):
            closing = says["closing"] or says["opening"]
            stops = (at + 1 for at in range(start, len(there)) if there[at][1].strip().startswith(closing))
            yield there[start : next(stops, len(there))]
