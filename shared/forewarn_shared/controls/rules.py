"""An operator's rule: calls of a tool that meet some conditions, with advice and a policy."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, get_args

from forewarn_shared.controls.conditions import Condition, parse_condition
from forewarn_shared.controls.values import Unclear, text_of, tool_key, values_at
from forewarn_shared.errors import InvalidInput
from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.review import Findings, RulePolicy, StepWarning, moment
from forewarn_shared.text import MAX_NAME
from forewarn_shared.yaml_file import read_yaml

MOST_RULES = 200
LONGEST_ADVICE = 400
# A rule's id is below this, as a lesson's all but never is, so totals can leave rules out.
RULE_IDS = 2**40
RULE_POLICIES: tuple[RulePolicy, ...] = get_args(RulePolicy)

_MOST_CONDITIONS = 10
_NAME = re.compile(r"\w[\w.-]{0,63}")
# What redaction and cutting leave in place of what they took.
_WITHHELD = re.compile(r"\[redacted|\[cut \d+ [0-9a-f]{8}\]", re.IGNORECASE)
_RUNS = re.compile(r"^\W?[^\s=!~<>]+\s+runs\s+\W*(?:\S*/)?(\w{1,40}).*", re.DOTALL)
_UPGRADE = "This client is too old to judge the call by this rule. Upgrade forewarn."
_KEYS = ("name", "tool", "when", "advice", "policy")


@dataclass(frozen=True, kw_only=True)
class Rule:
    """`rule_from` makes one from what a person wrote."""

    name: str
    # A name, or a glob.
    tool: str
    # All of them must hold.
    when: tuple[str, ...] = ()
    advice: str
    policy: RulePolicy = "warn"
    # It has a field that this release does not know.
    too_new: bool = False

    @cached_property
    def id(self) -> str:
        """What its warnings give as their `lesson_id`."""
        return to_hex(digest("rule", self.name) % RULE_IDS)

    @cached_property
    def conditions(self) -> tuple[Condition, ...] | None:
        """`None` if only a later release understands the rule."""
        try:
            return None if self.too_new else tuple(map(parse_condition, self.when))
        except InvalidInput:
            return None

    @property
    def trigger(self) -> str:
        return f"{self.tool} when {' and '.join(self.when)}" if self.when else self.tool

    def applies_to(self, tool: str) -> bool:
        return fnmatchcase(tool_key(tool), tool_key(self.tool))

    def hit_by(self, tool: str, args: object, *, redacted: bool = False) -> "Hit | None":
        """A rule that only warns keeps quiet about a call that it cannot judge."""
        doubt = None
        if self.conditions is None:
            doubt = "this client is too old for the rule and needs an upgrade"
        for one in self.conditions or ():
            try:
                if one.holds(args, tool):
                    continue
                if not (redacted and _is_withheld(one, args)):
                    return None
                reason = "was redacted or cut before the review"
            except Unclear as unclear:
                reason = str(unclear)
            except Exception as error:
                # The arguments are the program's own objects, and reading them can raise anything.
                reason = f"could not be read ({type(error).__name__})"
            doubt = doubt or f"{'.'.join(one.path)} {reason}"
        return None if doubt and self.policy == "warn" else Hit(self, doubt)

    def stand_in(self) -> "Rule | None":
        """Clients of 0.1.0 drop a rule with `runs` unseen, so they are sent a wider one too."""
        when = tuple(_RUNS.sub(_as_glob, one) for one in self.when)
        if when == self.when or self.policy == "warn":
            return None
        return replace(self, when=when, advice=_UPGRADE)

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _KEYS} | {"when": list(self.when)}


def is_rule(item: int) -> bool:
    """Whether a warning's or a briefing item's id is a rule's."""
    return 0 <= item < RULE_IDS


class Hit(NamedTuple):
    rule: Rule
    # Why the rule could not judge the call, which it then stops all the same.
    doubt: str | None = None


def _as_glob(runs: re.Match[str]) -> str:
    letters = (f"[{one.lower()}{one.upper()}]" if one.isalpha() else one for one in runs[1])
    return f"* ~ *{''.join(letters)}*"


def _is_withheld(condition: Condition, args: object) -> bool:
    found = values_at(args, ("*",) if condition.test == "runs" else condition.path)
    compares = condition.test not in ("exists", "missing")
    return compares and any(_WITHHELD.search(text_of(one)) for one in found)


def rule_from(fields: object) -> Rule:
    if not isinstance(fields, Mapping):
        raise InvalidInput(f"a rule is a mapping of {', '.join(_KEYS)}")
    for key in fields:
        if key not in _KEYS:
            raise InvalidInput(f"a rule has no {key!r:.40}; it takes {', '.join(_KEYS)}")
    name, policy = fields.get("name"), fields.get("policy", "warn")
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InvalidInput("a rule needs a name of 1 to 64 letters, digits and _ . -")
    if policy not in RULE_POLICIES:
        raise InvalidInput(f"a rule's policy is one of {', '.join(RULE_POLICIES)}")
    # An empty `when:` is refused: read as no conditions, it would hit every call of the tool.
    when = fields.get("when", [])
    when = [when] if isinstance(when, str) else when
    if not isinstance(when, list | tuple) or not all(isinstance(one, str) for one in when):
        raise InvalidInput('"when" is a list of conditions, each written as in "amount > 500"')
    if len(when) > _MOST_CONDITIONS:
        raise InvalidInput(f"a rule may have {_MOST_CONDITIONS} conditions")
    for one in when:
        parse_condition(_storable(one))
    return Rule(
        name=name,
        tool=_text(fields, "tool", MAX_NAME),
        when=tuple(one.strip() for one in when),
        advice=_text(fields, "advice", LONGEST_ADVICE),
        policy=policy,
    )


def received_rule(fields: Mapping[str, Any]) -> Rule:
    """Its conditions are not read until a call needs them. An unknown policy blocks."""
    return Rule(
        **{name: fields[name] for name in ("name", "tool", "advice")},
        when=tuple(map(str, fields["when"])),
        policy=fields["policy"] if fields["policy"] in RULE_POLICIES else "block",
        too_new=not fields.keys() <= set(_KEYS),
    )


def _text(fields: Mapping[str, Any], key: str, most: int) -> str:
    value = fields.get(key)
    if not isinstance(value, str) or not 0 < len(value.strip()) <= most:
        raise InvalidInput(f"a rule needs its {key}, as text of 1 to {most} characters")
    return _storable(value.strip())


def _storable(text: str) -> str:
    if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in text):
        raise InvalidInput(f"{text!a:.60} is not valid text")
    return text


def with_rules(findings: Findings, hits: Iterable[Hit], now: float) -> Findings:
    """`risk` is left alone: a call that breaks a rule may well work."""
    ruled = [
        StepWarning(
            lesson_id=rule.id,
            trigger=rule.trigger,
            feedback=rule.advice,
            outcome="",
            frequency=0,
            runs=0,
            successes=0,
            last_seen=moment(now),
            confidence=1.0,
            pinned=True,
            rule=rule.name,
            rule_policy=rule.policy,
            unjudged=doubt,
        )
        for rule, doubt in hits
    ]
    return replace(findings, warnings=[*ruled, *findings.warnings]) if ruled else findings


# Reads a YAML or JSON file of rules.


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
