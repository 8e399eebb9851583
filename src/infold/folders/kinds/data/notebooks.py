"""Leaves the pictures out of a Jupyter notebook. As base64 they tell a model nothing, and no edit quotes them."""

import re
from collections.abc import Iterator

from infold.folders.layouts import Cut, Layout, Selection
from infold.folders.lines.splitting import split
from infold.folders.protocol import Declined, Section

_PICTURE = re.compile(
    r'"(?P<type>image/(?:png|jpeg|gif|webp)|application/pdf)": ?"(?P<data>(?:[A-Za-z0-9+/=]++|\\n)++)'
)
_SMALLEST = 400  # Characters.


class NotebookFolder:
    """The one folder that is asked about a file which otherwise stays exact."""

    name = "notebook"

    def fold(self, section: Section) -> Iterator[Layout]:
        if not section.may_omit or '"output_type"' not in section.text:
            raise Declined("not a notebook with outputs, or may not be omitted")
        cuts = {}
        for index, line in enumerate(split(section.text)):
            pictures = [found for found in _PICTURE.finditer(line) if len(found["data"]) >= _SMALLEST]
            if pictures:
                cuts[index] = [Cut(*found.span("data"), f"{found['type']} as base64") for found in pictures]
        if not cuts:
            raise Declined("no pictures")
        yield Selection(gaps=(), cuts=cuts)
