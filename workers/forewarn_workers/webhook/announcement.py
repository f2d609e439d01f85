"""What is said, and how it is signed. No text of a run, a lesson or a fact is ever included."""

import base64
import hmac
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.privacy.redaction import redact_text
from forewarn_shared.review import moment

VERSION = 1
# Of one type in one namespace, in a minute. The rest are announced as a number.
MOST_A_MINUTE = 5
_LONGEST_NAME = 80


@dataclass(frozen=True)
class Announcement:
    namespace: str
    type: str
    # What it is about. With the two above, it makes the id, so whoever notices it agrees.
    about: str
    at: float
    text: str
    data: dict[str, Any] = field(default_factory=dict)
    # So that it can be erased with its run.
    run: str | None = None
    # That of an incident which has opened.
    scope: int | None = None

    @property
    def id(self) -> str:
        return to_hex(digest(self.namespace, self.type, self.about))

    def body(self) -> str:
        return json.dumps(
            {
                "version": VERSION,
                "id": self.id,
                "type": self.type,
                "timestamp": moment(self.at).isoformat(timespec="seconds"),
                "namespace": self.namespace,
                "text": f"Forewarn, {self.namespace}: {self.text}",
                "data": self.data,
            }
        )


def named(name: str) -> str:
    """An agent chooses its names, and a chat tool would take some for a mention or a link."""
    return "`" + re.sub(r"[^\w.:/# -]", "?", redact_text(name))[:_LONGEST_NAME] + "`"


def digest_of(held_back: Sequence[Announcement], now: float) -> Announcement:
    first, count = held_back[0], len(held_back)
    text = f"{count:,} more of the type {first.type}. See the console."
    data = {"of": first.type, "count": count}
    return Announcement(first.namespace, "digest", first.id, now, text, data)


def headers(identity: str, body: bytes, now: float, secret: str | None) -> dict[str, str]:
    """Those of Standard Webhooks. The time is signed too, so a receiver can refuse a replay."""
    sent = {
        "content-type": "application/json",
        "webhook-id": identity,
        "webhook-timestamp": str(int(now)),
    }
    if secret is not None:
        signed = f"{identity}.{int(now)}.".encode() + body
        signature = hmac.digest(_key(secret), signed, "sha256")
        sent["webhook-signature"] = "v1," + base64.b64encode(signature).decode()
    return sent


def _key(secret: str) -> bytes:
    encoded = re.fullmatch(r"whsec_([A-Za-z0-9+/]+)=*", secret)
    if encoded and len(encoded[1]) % 4 != 1:
        return base64.b64decode(encoded[1] + "==")
    return secret.encode()
