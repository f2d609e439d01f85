"""Why a fix must wait for an operator.

It reads the raw text rather than a parse, so quoting, `sh -c` and inline code hide nothing.
A false alarm costs one approval; a miss reaches every agent.
"""

import re

from forewarn_shared.actions import Action
from forewarn_shared.calls.arguments import flatten
from forewarn_shared.fixes.symptoms import DENIAL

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
        | --(?:extra-)?index-url | --registry | \b(?:base64\s+(?:-d|--decode)|eval)\b""",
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
# Reading a table of payments makes none.
_PLAIN_QUERY = re.compile(r"(?i)\s*select\s(?>(?:\b(?:count|sum|avg|min|max)\(|[^;(])*);?\s*")
# After these, `-f` or `-y` overwrites something.
_IN_THE_WAY = re.compile(r"(?i)(?:already|file) exists|overwrit")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")


def hazard_of(action: Action, error: str) -> str | None:
    """For the whole step that a fix was taken from, and the error that it cured."""
    text = _spelt_out(action)
    if len(text) > _LONGEST:
        return "too long to check"
    text = re.sub(r"""\\\n|['"\\]""", "", text).lower()
    found = [why for why, pattern in _HAZARDS.items() if pattern.search(text)]
    if _PLAIN_QUERY.fullmatch(action.script or "") and "moves money" in found:
        found.remove("moves money")
    if _IN_THE_WAY.search(error) and re.search(r"\s-[a-z]?[fy]\b", text):
        found.append("deletes")
    if DENIAL.search(error):
        found.append("gets round a denial")
    return found[0] if found else None


def _spelt_out(action: Action) -> str:
    """Names are split into words; of a script's other arguments, only switches count."""
    names = [action.tool or ""]
    values = [action.script or ""]
    for leaf in flatten(action.args):
        if leaf.type == "switch" or action.script is None:
            names.append(f"{leaf.name}={leaf.value[:40]}")
            values.append(leaf.value)
    spaced = _CAMEL.sub(" ", "\n".join(names)).replace("_", " ")
    return "\n".join([spaced, *values])
