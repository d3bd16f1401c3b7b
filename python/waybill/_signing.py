"""The signatures of Waybill's calls, and the tokens by which an application names its users."""

import base64
import hmac
import json
import os
import time
from collections.abc import Iterable, Mapping
from typing import Any

from ._task import WaybillError


class BadSignature(WaybillError):
    """The call is not Waybill's, or is too old."""


def verify(body: bytes, signature: str | None, secret: str | None = None, *, tolerance: float = 300) -> Any:
    """Gives the JSON of a call from Waybill, if its header `Waybill-Signature` fits its body.

    The secret's default is WAYBILL_WEBHOOK_SECRET. A call that was signed over `tolerance` seconds ago is refused.
    """
    key = secret_of(secret, "WAYBILL_WEBHOOK_SECRET")
    parts = dict(part.partition("=")[::2] for part in (signature or "").split(","))
    signed_at, given = parts.get("t", "").encode(errors="replace"), parts.get("v1", "").encode(errors="replace")
    if not hmac.compare_digest(given, hmac.digest(key, signed_at + b"." + body, "sha256").hex().encode()):
        raise BadSignature("the signature does not fit")
    if abs(time.time() - int(signed_at)) > tolerance:
        raise BadSignature("the signature is too old")
    return json.loads(body)


def token(
    user: str,
    *,
    roles: Iterable[str] = (),
    scope: Mapping[str, str | int] | None = None,
    seconds: int = 600,
    secret: str | None = None,
) -> str:
    """A token for the HTTP API and the workbench. The secret's default is WAYBILL_JWT_SECRET."""
    roles = [roles] if isinstance(roles, str) else list(roles)
    claims = {"sub": user, "roles": roles, "scope": dict(scope or {}), "exp": int(time.time()) + seconds}
    signed = b".".join(encoded(json.dumps(part).encode()) for part in ({"alg": "HS256", "typ": "JWT"}, claims))
    return (signed + b"." + encoded(hmac.digest(secret_of(secret, "WAYBILL_JWT_SECRET"), signed, "sha256"))).decode()


def encoded(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def secret_of(given: str | None, variable: str) -> bytes:
    secret = os.environ.get(variable) if given is None else given
    if not secret:
        raise WaybillError(f"there is no secret: give one, or set {variable}")
    return secret.encode()
