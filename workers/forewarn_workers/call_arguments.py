"""A tool's arguments as an operator types them: a JSON object, or a bare command."""

import json
from typing import Any

from forewarn_shared.errors import InvalidInput


def call_arguments(text: str) -> dict[str, Any]:
    if not text.lstrip().startswith(('{"', "{}", '{ "', "{\n")):
        return {"command": text}
    try:
        return dict(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the arguments are not valid JSON: {error}") from None
