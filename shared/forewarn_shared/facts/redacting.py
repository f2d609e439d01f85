"""A fact is stored as it was written or not at all. An import must agree with a client on this."""

from collections.abc import Callable, Iterable

from forewarn_shared.cleaning import clean_text
from forewarn_shared.errors import InvalidInput
from forewarn_shared.privacy.redaction import redact_text, redact_value


class SecretInFact(InvalidInput):
    """Redacted, two different values would be stored as one, and read back as neither."""


def refuse_secrets(
    key: str, text: str = "", tags: Iterable[str] = (), redact: Callable[[str], str] = redact_text
) -> None:
    parts = [("key", key), ("text", text), *(("tag", tag) for tag in tags)]
    found = [what for what, one in parts if one and redact(clean_text(one)) != clean_text(one)]
    # A bare value shows that it is a secret only by its key, as in "db.password".
    if len(text.split()) == 1 and [*redact_value({key: text}).values()] != [text]:
        found.append("text")
    if found:
        raise SecretInFact(
            f"the fact's {found[0]} seems to hold a secret, which redaction would change; "
            "store the name of the place where the secret is kept instead"
        )
