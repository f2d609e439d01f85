"""What redaction does to a fact beyond its texts. An import must agree with a client on this."""

from forewarn_shared.events import MAX_NAME
from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.privacy.redaction import redact_value


def stored_key(key: str, redacted: str, namespace: str) -> str:
    if redacted == key:
        return key
    # Two keys that differ only in what was redacted must stay two keys.
    return f"{redacted[: MAX_NAME - 9]}#{to_hex(digest(namespace, key))[:8]}"


def stored_text(key: str, redacted: str) -> str:
    if len(redacted.split()) == 1:
        # A bare value shows that it is a secret only by its key, as in "db.password".
        [redacted] = redact_value({key: redacted}).values()
    return redacted
