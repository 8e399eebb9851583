"""A model behind an OpenAI-compatible URL, to summarise or to answer probes."""

import json
import ssl
import urllib.error
import urllib.request
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any

from infold.errors import InfoldError

_TIMEOUT = 600


@dataclass(frozen=True)
class Model:
    url: str  # The base, such as http://127.0.0.1:8000/v1.
    name: str = ""
    key: str = field(default="", repr=False)

    def ask(self, prompt: str, max_tokens: int) -> str:
        if not self.url.startswith(("http://", "https://")):
            raise InfoldError(f"a model's URL must start with http:// or https://, not {self.url!r}")
        url = self.url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        # OpenAI's own reasoning models refuse `max_tokens`, and many other servers know nothing else.
        limit = "max_completion_tokens" if url.startswith("https://api.openai.com/") else "max_tokens"
        body = {"model": self.name, "messages": [{"role": "user", "content": prompt}], limit: max_tokens}
        try:
            return str(json.loads(self._post(url, body))["choices"][0]["message"]["content"] or "")
        except (LookupError, TypeError, ValueError) as error:
            raise InfoldError(f"{url} did not answer with a chat completion") from error

    def _post(self, url: str, body: dict[str, Any]) -> bytes:
        import truststore

        if not ((key := self.key.strip()).isascii() and key.isprintable()):  # urllib's own error would quote it.
            raise InfoldError("the model's key holds a character that no header can carry")
        try:
            request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
            if key:
                request.add_unredirected_header("Authorization", f"Bearer {key}")
            context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            with urllib.request.urlopen(request, timeout=_TIMEOUT, context=context) as response:
                return bytes(response.read())
        except urllib.error.HTTPError as error:
            raise InfoldError(f"{url} answered {error.code}: {error.read(300).decode(errors='replace')}") from error
        except OSError as error:
            raise InfoldError(f"cannot reach {url}: {error}") from error
        except (HTTPException, ValueError) as error:
            raise InfoldError(f"cannot ask {url}: {error}") from error
