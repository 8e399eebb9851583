"""Finds where an official client sends its requests, and puts infold there.

The SDKs can be given a transport only as they are built, and one given then replaces their proxy, TLS and pool
settings. So this reaches for the transports that they built, and keeps them.
"""

import inspect
from functools import partial
from typing import Any, TypeVar, Unpack

from infold.integrations.flags import Flags, check
from infold.integrations.host import faults
from infold.integrations.transport import Transport, package_of

T = TypeVar("T")


def attach(client: T, **flags: Unpack[Flags]) -> T:
    """Folds the tool results in every request that `client` sends from now on, and returns it.

    Takes an Anthropic, OpenAI or Google client, sync or async, a boto3 `bedrock-runtime` client, or an httpx or httpx2
    client. Text is omitted only from requests that list the unfold tool. Attaching twice is harmless.

    The keywords are the proxy's flags, as in `attach(client, full=True)`. With `serve_unfold` or `full`, infold lists
    the unfold tool and answers it.
    """
    check(flags)
    google = getattr(client, "_api_client", None)
    if hasattr(google, "_httpx_client"):
        _attach_google(google, flags)
    elif _is_bedrock(client):
        _attach_boto(client, flags)
    elif not (_mount(client, flags) or _mount(getattr(client, "_client", None), flags)):
        raise TypeError(
            f"attach takes an Anthropic, OpenAI, Google, boto3 bedrock-runtime or httpx client, "
            f"not {type(client).__name__}"
        )
    return client


def _mount(client: Any, flags: Flags) -> bool:
    http = package_of(client)
    if http is None or not isinstance(client, http.Client | http.AsyncClient):
        return False
    if not isinstance(client._transport, Transport):
        # Proxies are mounts, and a mount of None means the default transport.
        client._mounts = {pattern: inner and Transport(inner, flags) for pattern, inner in client._mounts.items()}
        client._transport = Transport(client._transport, flags)
        if for_loop := getattr(client, "_client_for_running_loop", None):  # Google keeps a client for each loop.
            client._client_for_running_loop = lambda: _mounted(for_loop(), flags)
    return True


def _mounted(client: T, flags: Flags) -> T:
    _mount(client, flags)
    return client


def _is_bedrock(client: Any) -> bool:
    service = getattr(getattr(client, "meta", None), "service_model", None)
    if getattr(service, "service_name", "") != "bedrock-runtime":
        return False
    return not inspect.iscoroutinefunction(client._endpoint.http_session.send)  # aiobotocore's client is another kind.


def _attach_boto(client: Any, flags: Flags) -> None:
    from infold.integrations.boto import Session

    endpoint = client._endpoint
    if not isinstance(endpoint.http_session, Session):
        endpoint.http_session = Session(endpoint.http_session, client._get_credentials, flags)


def _attach_google(api: Any, flags: Flags) -> None:
    _mount(api._httpx_client, flags)
    _mount(api._async_httpx_client, flags)
    if any(getattr(api, f"_use_google_auth_{kind}", bool)() for kind in ("sync", "async")):
        faults.warn_once(
            "this Google client sends through google-auth for mutual TLS, where infold cannot fold. "
            "Give it an httpx_client and an httpx_async_client, or use `infold.compress`"
        )
    elif (arguments := getattr(api, "_async_client_session_request_args", None)) is not None:
        session, make = getattr(api._http_options, "aiohttp_client", None), api._ensure_aiohttp_ssl_ctx
        api._async_client_session_request_args = _with_middleware(arguments, session, flags)
        # The client makes these arguments anew after a dropped connection.
        api._ensure_aiohttp_ssl_ctx = lambda *given, **named: _with_middleware(make(*given, **named), session, flags)


def _with_middleware(arguments: dict[str, Any], session: Any, flags: Flags) -> dict[str, Any]:
    """A request's middlewares replace its session's. Ours goes first, so that the user's may sign what is sent."""
    from infold.integrations.sessions import middleware

    theirs = arguments.get("middlewares") or getattr(session, "_middlewares", None) or ()
    others = (each for each in theirs if getattr(each, "func", None) is not middleware)
    return arguments | {"middlewares": (partial(middleware, flags=flags), *others)}
