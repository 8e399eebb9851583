"""Signs a request to Bedrock anew. AWS SigV4 covers the host and the body, so the client's signature no longer holds.

botocore does the signing. It comes with the `bedrock` extra, and is imported only when a signed request arrives.
"""

import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from infold.errors import InfoldError

_AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 +Credential=[^/,]+/\d{8}/(?P<region>[a-z0-9-]+)/(?P<service>bedrock(?:-mantle)?)/aws4_request,"
    r" *SignedHeaders=(?P<headers>[^,]*),"
)
# The headers that make up a signature, in lower case. They are the client's, and go with it.
OF_THE_SIGNATURE = ("authorization", "x-amz-date", "x-amz-security-token", "x-amz-content-sha256")


class CannotSign(InfoldError):
    """The message says what is missing."""


@dataclass(frozen=True)
class Scope:
    """What the client's signature was for. The new one is for the same."""

    region: str
    service: str
    headers: frozenset[str]


def scope_of(authorization: str) -> Scope | None:
    """None unless this is a signature for Bedrock. infold signs for no other service."""
    found = _AUTHORIZATION.match(authorization)
    if not found:
        return None
    return Scope(found["region"], found["service"], frozenset(found["headers"].split(";")))


def signature(credentials: Any, scope: Scope, url: str, headers: Mapping[str, str], body: bytes) -> dict[str, str]:
    """The headers that sign this POST, in place of those `OF_THE_SIGNATURE`. Blocks while credentials are renewed."""
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest

    covered = scope.headers - {"host", *OF_THE_SIGNATURE}
    kept = {name: value for name, value in headers.items() if name.lower() in covered}
    request = AWSRequest("POST", url, headers=kept, data=body)
    SigV4Auth(_frozen(credentials), scope.service, scope.region).add_auth(request)
    return {name: value for name, value in request.headers.items() if name.lower() in OF_THE_SIGNATURE}


class Operator:
    """The AWS credentials of whoever runs the proxy, found in the places where boto3 would look."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._credentials: Any = None

    def credentials(self) -> Any:
        """Blocks. Raises `CannotSign`, and looks again the next time."""
        with self._lock:
            if self._credentials is None:
                self._credentials = _found()
        _frozen(self._credentials)
        return self._credentials


def _found() -> Any:
    try:
        from botocore.exceptions import BotoCoreError
        from botocore.session import Session
    except ImportError:
        raise CannotSign("signing needs an extra; in infold's clone: pip install '.[bedrock]'") from None
    try:
        credentials = Session().get_credentials()
    except BotoCoreError as error:
        raise CannotSign(f"the proxy's AWS credentials cannot be read ({type(error).__name__})") from None
    if credentials is None:
        raise CannotSign("the proxy has no AWS credentials; start it with AWS_PROFILE or AWS_ACCESS_KEY_ID set")
    return credentials


def _frozen(credentials: Any) -> Any:
    """Key, secret and token as of one moment. botocore's messages may quote a helper's output, so none is kept."""
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        return credentials.get_frozen_credentials()
    except (BotoCoreError, ClientError, RuntimeError) as error:
        raise CannotSign(f"the AWS credentials could not be renewed ({type(error).__name__})") from None
