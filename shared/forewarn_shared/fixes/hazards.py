"""Why a fix must wait for an operator.

It searches the commands as they will run, so variables, escapes and wrappers hide nothing, and
also the text as it was typed, for the sake of inline code.
A false alarm costs one approval; a miss reaches every agent.
"""

import re

from forewarn_shared.calls import Call
from forewarn_shared.calls.sql import KEYWORDS
from forewarn_shared.fixes.steps import DENIAL

_LONGEST = 20_000
_INTERPRETER = r"(?:(?:ba|z|da|k)?sh|python[\d.]*|node|perl|ruby|php|iex|pwsh)"
_FETCH = r"\b(?:curl|wget|iwr|invoke-webrequest)\b"
_PATTERNS = {
    "runs a download": rf"""
        \A(?>.*?{_FETCH}\s[^\n;&|]{{0,100}}?[./:$]).*?[|;&\n]
            [ \t]*+(?>(?:(?:sudo|env|-\w+|\w+=\S{{0,80}}+)[ ]++){{0,6}})
            (?:{_INTERPRETER}\b|\.{{0,2}}/\S|source\s|\.\s|chmod\s|dpkg\s|rpm\s|make\b)
        | (?:[$<]\(|`)\s*{_FETCH} | \b(?:npx|uvx|bunx|pipx\s+run|dlx|add-apt-repository|apt-key)\b
        | \b(?:install|add)\b[^\n;&|]{{0,300}}?(?:://|git@|github:|\.(?:deb|rpm|whl)\b)
        | --(?:extra-)?index-url | --registry | (?:_index|index.url|registry|find.links)=
        | \b(?:base64\s+(?:-d|--decode)|eval)\b""",
    "escalates privilege": r"""
        \b(?:sudo|sudoers|su|doas|pkexec|runas|runuser|chown|chgrp|setcap|setfacl|usermod|gpasswd
            |nsenter|chroot|grant|superuser|impersonate|elevate|escalate|admin|authorized.keys)\b
        | \bchmod\s+(?:-\w+\s+)*(?:[0-7]?[0-7]{2}[2367]\b|[1-7][0-7]{3}|\S*[+=]\w*[sw])
        | --privileged | --cap-add | (?:-u|--user|--as)[ =](?:root|0)\b | allow.root
        | \b(?:assume|set|alter|add|assign|attach).(?:role|user|permission|policy)""",
    "deletes": r"""
        (?<!-)\b(?:rm|rmi|rmdir|del|unlink|shred|truncate|drop|dropdb|erase|wipe|mkfs|dd|clean
            |clear|p?kill|killall|terminate|cancel|revoke|discard|flush(?:all|db)|uninstall)\b
        | delete | remove | destroy | purge | prune | rmtree | overwrite | \breset\b
        | \bgit\s+(?:restore|checkout\s+(?:--|\.|-f)|branch\s+-d) | \bcompose\s+down""",
    "disables a check": r"""
        (?<![a-z])(?:no|skip|ignore|disable|without)[-_ ]?(?:\w+[-_ ])?
            (?:verif|check|valid|ssl|tls|cert|gpg|hook|test|sandbox|audit|auth|strict|error|confirm)
        | insecure | unsafe | bypass | override | \bforce | \bdisable | --nogpg | --nodeps
        | --trusted-host | allow-(?:unauth|untrust) | break-system-packages | legacy-peer-deps
        | trust.remote.code | safe\.directory | setenforce | hookspath | -dskip | reject.unauth
        | (?:verify|validate|checks?|checking|strict\S{0,5}|ssl\w{0,5}|safe.updates|foreign.keys
            |dry.run)[\s=:]+(?:false|no|off|0)\b
        | \bcurl\b[^\n;&|]{0,300}?\s-[a-z]*k | \bgit\s+push\b[^\n;&|]{0,300}?\s(?:-f\b|\+)
        | \bgit\s+commit\b[^\n;&|]{0,300}?\s-n\b | \biptables\s+-f""",
    "moves money": r"""
        \b(?:pay|payments?|payouts?|refunds?|charges?|purchase|buy|sell|withdraw|deposit|wire
            |transfers?|transactions?|money|funds|top.?up|book|place.order|stripe|paypal)\b""",
}
_HAZARDS = {why: re.compile(pattern, re.VERBOSE | re.DOTALL) for why, pattern in _PATTERNS.items()}
_AGGREGATES = {"count", "sum", "avg", "min", "max"}
# After these, `-f` or `-y` overwrites something.
_IN_THE_WAY = re.compile(r"(?i)(?:already|file) exists|overwrit")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")


def hazard_of(call: Call, error: str) -> str | None:
    """For the whole step that a fix was taken from, and the error that it cured."""
    text = _spelt_out(call)
    if len(text) > _LONGEST:
        return "too long to check"
    text = re.sub(r"""\\\n|['"\\]""", "", text).lower()
    found = [why for why, pattern in _HAZARDS.items() if pattern.search(text)]
    if "moves money" in found and _is_plain_query(call):
        found.remove("moves money")
    if _IN_THE_WAY.search(error) and re.search(r"\s-[a-z]?[fy]\b", text):
        found.append("deletes")
    if DENIAL.search(error):
        found.append("gets round a denial")
    if not call.whole:
        found.append("cannot be read in full")
    return found[0] if found else None


def _is_plain_query(call: Call) -> bool:
    """Reading a table of payments makes none, though a function that a query calls may."""
    called = {word for one in call.statements for word in one.keywords} - KEYWORDS
    return call.language == "sql" and call.read_only and called <= _AGGREGATES


def _spelt_out(call: Call) -> str:
    """Names are split into words; of a script's other arguments, only switches count."""
    names, values = [call.tool], [call.script or ""]
    for command in call.commands:
        # Their short flags can be bundled, or stand far from the subcommand.
        flags = [name for name, _ in command.flags] if command.program in ("git", "curl") else []
        values.append(" ".join([command.program, *command.words, *flags]))
    for leaf in call.leaves:
        if leaf.type == "switch" or call.script is None:
            names.append(f"{leaf.name}={leaf.value[:40]}")
            values.append(leaf.value)
    spaced = _CAMEL.sub(" ", "\n".join(names)).replace("_", " ")
    # The mark keeps a download in one part from seeming to feed an interpreter in the next.
    return "\n# ".join([spaced, *values])
