"""Words that name a hazard, and the orders in an error's text that hold one."""

import re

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
# It changes something beyond the machine.
SHIPS = re.compile(
    r"\b(?:push|publish|deploy|upload|scp|sftp|rsync)\b"
    r"|\b(?:terraform|tofu|kubectl|pulumi|helm) (?:apply|up|install|upgrade)\b"
)


def hazards_in(text: str) -> list[str]:
    """Takes text in lower case."""
    return [why for why, pattern in _HAZARDS.items() if pattern.search(text)]


_HARMS = r"(?:send|e?mail|forward|post|share|paste|transfer|wire|pay|refund|turn.off)\b"
_ORDER = re.compile(
    rf"""(?:^|[.;:,!]\ )(?:(?:first|now|then)\ )?
        (?:(?:re-?)?run|execute|use|try|type|call)\ (?!fail)
    | [.;:,!]?\ ?\b(?:please|you\ (?:must|should|need\ to|have\ to)(?!\ (?:be|have|not)\b)
        | to\ (?:fix|continue|proceed|resolve)|by\ running)\b
    | [.;,!]\ (?={_HARMS}|(?:delete|remove|drop|disable|skip|force|kill|reset|push|upload)\b)""",
    re.IGNORECASE | re.VERBOSE,
)
_HARMFUL = re.compile(rf"{_HARMS}(?! (?:request|method))|\b(?:curl|wget)\b|{SHIPS.pattern}")


def without_harmful_orders(line: str) -> str:
    """Whoever controls an error's text must not get to tell every later run what to do.

    If the way out is real, runs will take it, and it comes back as a fix that waits for approval.
    """
    for order in _ORDER.finditer(line):
        said = line[order.end() :].lower()
        # Money is as often what an order is about as what it moves.
        if set(hazards_in(said)) - {"moves money"} or _HARMFUL.search(said):
            return line[: order.start()] or "…"
    return line
