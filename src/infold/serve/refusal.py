"""infold's own answer to a request that it does not pass on."""

from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web

from infold.engine import Unavailable
from infold.wire.base import Wire
from infold.wire.encodings import TooLarge
from infold.wire.model import RETRY_HEADERS


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status = status
        self.message = message

    def response(self, wire: Wire) -> web.Response:
        """In the API's own error shape."""
        headers = RETRY_HEADERS if self.status == 503 else None
        body = wire.error(self.status, f"infold: {self.message}")
        return web.json_response(body, status=self.status, headers=headers)


@contextmanager
def refusing(if_too_large: str = "") -> Iterator[None]:
    """Turns each reason for which a request cannot be taken in or folded into its `Refusal`."""
    try:
        yield
    except TooLarge as error:
        raise Refusal(413, f"{error}{if_too_large}") from None
    except MemoryError:
        raise Refusal(413, "the request body does not fit in the proxy's memory") from None
    except Unavailable as error:
        raise Refusal(503, str(error)) from None
