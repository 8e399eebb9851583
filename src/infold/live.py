"""A live model behind Anthropic's API or an OpenAI-compatible one. It serves every command that asks a model."""

import json
import os
import ssl
import urllib.error
import urllib.request
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any, Literal

from infold.errors import InfoldError

_TIMEOUT = 600
_ANTHROPIC_LIMIT = 8000  # Output tokens. Anthropic's API takes no request without a limit.
_VENDORS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}


class Refused(InfoldError):
    """The model's server answered with an error."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A key goes only to the address that the user gave."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


@dataclass(frozen=True)
class Model:
    url: str  # The base, such as http://127.0.0.1:8000/v1.
    name: str = ""
    key: str = field(default="", repr=False)
    api: Literal["anthropic", "openai"] = "openai"

    @classmethod
    def named(cls, name: str) -> "Model":
        """Anthropic's API for a Claude model, and an OpenAI-compatible one for the rest, set up as their SDKs are."""
        api: Literal["anthropic", "openai"] = "anthropic" if name.startswith("claude") else "openai"
        prefix = api.upper()
        key = os.environ.get(f"{prefix}_API_KEY", "").strip()
        url = os.environ.get(f"{prefix}_BASE_URL", "").strip()
        if not key and not url:
            raise InfoldError(f"set {prefix}_API_KEY, or {prefix}_BASE_URL for a server that needs no key")
        return cls(url or _VENDORS[api], name, key, api)

    def ask(self, prompt: str, max_tokens: int | None = None) -> str:
        answer = self.send({"messages": [{"role": "user", "content": prompt}]}, max_tokens)
        try:
            if self.api == "anthropic":
                return "".join(block.get("text", "") for block in answer["content"])
            return str(answer["choices"][0]["message"]["content"] or "")
        except (LookupError, TypeError, AttributeError) as error:
            raise self._not_a_reply() from error

    def send(self, request: dict[str, Any], max_tokens: int | None = None) -> dict[str, Any]:
        """Takes a request in this API's own form, less the model and the limit, and gives the whole response."""
        if not self.url.startswith(("http://", "https://")):
            raise InfoldError(f"a model's URL must start with http:// or https://, not {self.url!r}")
        body = request | {"model": self.name} | self._limit(max_tokens)
        try:
            answer = json.loads(self._post(body))
        except ValueError as error:
            raise self._not_a_reply() from error
        if not isinstance(answer, dict):
            raise self._not_a_reply()
        return answer

    @property
    def host(self) -> str:
        """Without a password that the URL may hold."""
        return self.url.partition("://")[2].partition("/")[0].rpartition("@")[2]

    @property
    def _endpoint(self) -> str:
        path = "/v1/messages" if self.api == "anthropic" else "/chat/completions"
        return self.url.rstrip("/").removesuffix(path) + path

    def _not_a_reply(self) -> InfoldError:
        expected = "a message" if self.api == "anthropic" else "a chat completion"
        return InfoldError(f"{self._endpoint} did not answer with {expected}")

    def _limit(self, max_tokens: int | None) -> dict[str, int]:
        if self.api == "anthropic":
            return {"max_tokens": max_tokens or _ANTHROPIC_LIMIT}
        if max_tokens is None:
            return {}
        # OpenAI's own reasoning models refuse `max_tokens`, and many other servers know nothing else.
        if self._endpoint.startswith("https://api.openai.com/"):
            return {"max_completion_tokens": max_tokens}
        return {"max_tokens": max_tokens}

    def _headers(self) -> dict[str, str]:
        key = self.key.strip()
        if not (key.isascii() and key.isprintable()):  # urllib's own error would quote it.
            raise InfoldError("the model's key holds a character that no header can carry")
        headers = {"Content-Type": "application/json"}
        if self.api == "anthropic":
            headers |= {"x-api-key": key, "anthropic-version": "2023-06-01"}
        elif key:
            headers["Authorization"] = f"Bearer {key}"
        return headers

    def _post(self, body: dict[str, Any]) -> bytes:
        import truststore

        url, headers = self._endpoint, self._headers()
        trusting = urllib.request.HTTPSHandler(context=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        opener = urllib.request.build_opener(trusting, _NoRedirects)
        try:
            request = urllib.request.Request(url, json.dumps(body).encode(), headers)
            with opener.open(request, timeout=_TIMEOUT) as response:
                return bytes(response.read())
        except urllib.error.HTTPError as error:
            said = error.read(300).decode(errors="replace")
            raise Refused(f"{url} answered {error.code}: {said}", error.code) from error
        except OSError as error:
            raise InfoldError(f"cannot reach {url}: {error}") from error
        except (HTTPException, ValueError) as error:
            raise InfoldError(f"cannot ask {url}: {error}") from error
