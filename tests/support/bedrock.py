"""A stand-in for Bedrock that checks AWS SigV4 as AWS documents it, without botocore."""

import hashlib
import hmac
import json
import re
import struct
import zlib
from urllib.parse import quote

from aiohttp import web

SECRETS = {"AKIDCLIENT": "the client's dummy secret", "AKIDOPERATOR": "the operator's dummy secret"}
_AUTHORIZATION = re.compile(r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)")


def frame(kind, payload):
    """One message of AWS's binary event stream."""
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + b"\7" + struct.pack(">H", len(value)) + value.encode()
        for name, value in named.items()
    )
    body = json.dumps(payload, ensure_ascii=False).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return message + struct.pack(">I", zlib.crc32(message))


def signer_of(got):
    """The key that signed a received request, or None if the signature does not hold."""
    found = _AUTHORIZATION.fullmatch(got.headers.get("Authorization", ""))
    if not found:
        return None
    key_id, scope, names, claimed = found.groups()
    amazons = {name.lower() for name in got.headers if name.lower().startswith("x-amz-")}
    if not {"host", *amazons} <= set(names.split(";")):
        return None
    path, _, query = got.target.partition("?")
    lines = "".join(f"{name}:{got.headers.get(name, '')}\n" for name in names.split(";"))
    canonical = "\n".join([got.method, quote(path), query, lines, names, hashlib.sha256(got.body).hexdigest()])
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    key = f"AWS4{SECRETS[key_id]}".encode()
    for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{got.headers['X-Amz-Date']}\n{scope}\n{digest}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key_id if key.hex() == claimed else None


def verifying(provider, answer):
    """`answer` is given each request whose signature holds."""

    async def handler(request):
        if signer_of(provider.received[-1]) is None:
            said = {"message": "The request signature we calculated does not match the signature you provided."}
            return web.json_response(said, status=403, headers={"x-amzn-ErrorType": "InvalidSignatureException"})
        return await answer(request)

    provider.handler = handler
