"""Reads a YAML or JSON file of rules."""

from pathlib import Path

from forewarn_shared.controls.rules import MOST_RULES, Rule, rule_from
from forewarn_shared.errors import InvalidInput
from forewarn_shared.yaml_file import read_yaml

RULE_FILE_VERSION = 1

_SHAPE = 'expected "rules:" and a list of rules; see docs/steering.md'


def read_rules(path: Path) -> list[Rule]:
    document = read_yaml(path, texts=("version", "name", "tool", "advice"))
    if isinstance(document, dict):
        version = str(document.get("version", RULE_FILE_VERSION))
        if version.removesuffix(".0") != str(RULE_FILE_VERSION):
            raise InvalidInput(
                f"{path} is of version {version:.20}; this release reads {RULE_FILE_VERSION}"
            )
        document = None if document.keys() - {"version", "rules"} else document.get("rules")
    if not isinstance(document, list) or not document:
        raise InvalidInput(f"{path}: {_SHAPE}")
    if len(document) > MOST_RULES:
        raise InvalidInput(f"{path} holds more than {MOST_RULES} rules")
    rules: dict[str, Rule] = {}
    for number, fields in enumerate(document, 1):
        try:
            rule = rule_from(fields)
        except InvalidInput as error:
            raise InvalidInput(f"{path}, rule {number}: {error}") from None
        if rules.setdefault(rule.name, rule) is not rule:
            raise InvalidInput(f"{path}, rule {number}: the name {rule.name} is used twice")
    return list(rules.values())
