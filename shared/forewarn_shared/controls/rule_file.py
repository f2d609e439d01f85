"""Reads a YAML or JSON file of rules."""

import json
from pathlib import Path

from forewarn_shared.controls.rules import MOST_RULES, Rule, rule_from
from forewarn_shared.errors import InvalidInput

RULE_FILE_VERSION = 1

_LARGEST = 2_000_000
_SHAPE = 'expected "rules:" and a list of rules; see docs/steering.md'


def read_rules(path: Path) -> list[Rule]:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST + 1)
        if len(data) > _LARGEST:
            raise InvalidInput(f"{path} is larger than {_LARGEST:,} bytes")
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise InvalidInput(f"{path} is not text in UTF-8 or UTF-16") from None
    return parse_rules(text, str(path))


def parse_rules(text: str, origin: str) -> list[Rule]:
    """`origin` names the text in errors."""
    document = _document(text, origin)
    if isinstance(document, dict):
        version = document.get("version", RULE_FILE_VERSION)
        if version not in (RULE_FILE_VERSION, str(RULE_FILE_VERSION)):
            raise InvalidInput(
                f"{origin} is of version {version!r:.20}; this release reads {RULE_FILE_VERSION}"
            )
        document = None if document.keys() - {"version", "rules"} else document.get("rules")
    if not isinstance(document, list) or not document:
        raise InvalidInput(f"{origin}: {_SHAPE}")
    if len(document) > MOST_RULES:
        raise InvalidInput(f"{origin} holds more than {MOST_RULES} rules")
    rules: dict[str, Rule] = {}
    for number, fields in enumerate(document, 1):
        try:
            rule = rule_from(fields)
        except InvalidInput as error:
            raise InvalidInput(f"{origin}, rule {number}: {error}") from None
        if rules.setdefault(rule.name, rule) is not rule:
            raise InvalidInput(f"{origin}, rule {number}: the name {rule.name} is used twice")
    return list(rules.values())


def _document(text: str, origin: str) -> object:
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:  # type: ignore[type-arg]
            # YAML keeps the last of two equal keys, which would drop a condition or a rule unseen.
            keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
            if len(set(keys)) < len(keys):
                raise yaml.MarkedYAMLError(None, None, "a key is given twice", node.start_mark)
            return super().construct_mapping(node, deep)

    try:
        # JSON may be indented with tabs, which YAML forbids.
        as_json = text.lstrip().startswith(("{", "["))
        return yaml.load(text.replace("\t", " ") if as_json else text, Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        reason = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise InvalidInput(f"{origin} is not valid YAML: {reason:.300}") from None
