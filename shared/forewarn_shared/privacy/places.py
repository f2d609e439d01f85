"""Secrets that are known by where they stand: in a URL, a header, a command or a statement."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from forewarn_shared.privacy.names import QUOTED, STAND_IN, hides, is_more_than_a_word
from forewarn_shared.privacy.shapes import LONG_RUN_HINT, Span, looks_random

_OPERAND = rf"""(?:{QUOTED}|([^\s"'`;|&]++))"""
_SKIPPED = r"""(?:"[^"\n]{0,200}"|'[^'\n]{0,200}'|[^\s"'`;|&-][^\s;|&]{0,200}+) ++"""
_OPTIONS = r"\b(?:(?!&&|curl |mysql )[^\n|;]|(?<=\\)\n){0,400}?[ \t]"
_LAST = r"(?= *+(?:$|[\n;|&)\"']|\d?>))"
_READS_SECRET = (
    r"(?:-stdin\b|chpasswd|(?<!/)passwd\b|sudo(?: -\w+){0,3} -k?s\b|--with-token|kinit"
    r"|--passphrase-fd|cryptsetup|\blogin\b|\bsecrets? (?:create|put|set|versions add)|\bsu\b)"
)
_PASSWORD_WORDS = ("passw", "contraseña", "senha", "mot de passe", "密码", "пароль")
# Letters, a digit and a symbol together, as rules for passwords demand and code does not have.
_THEN_A_PASSWORD = (
    r"""(?:[:=,\uff1a] ?|\n +default += |[ "'])["']?"""
    r"""(?=[^\s"'\d]{0,40}\d)(?=[^\s"'!@#%^*]{0,40}[!@#%^*])"""
    r"""(?![\w.-]{1,40}@[\w-]{1,40}\.)([a-z0-9][\w!@#$%^&*+?.-]{7,40}+)(?![(\[/=])"""
)
# One word with letters and a digit, which ends its line or sentence.
_ALONE = r"(?=[^\s\d]{0,99}\d)(?=[^\sa-z]{0,99}[a-z])([^\s:/]{6,200}?)\.?(?=\r?\n|$|\. )"

# Each has a hint without which it cannot match. The last group that took part is the secret.
# These read lower-cased text.
_RULES = [
    ("://", r"""://[^\s/:"'@]{0,200}+(?:@[\w.-]{1,99})?:(?!\d{1,5}[/?#,]|[$<{])([^\s"]{1,300})@"""),
    ("://", r"://([a-z0-9_-]{24,300}+)(?::[\w-]{0,20})?@"),
    ("@tcp(", r""":([^\s:"']{1,200})@tcp\("""),
    ("@unix(", r""":([^\s:"']{1,200})@unix\("""),
    ("jdbc:oracle", r"jdbc:oracle:\w{1,9}:\w{1,99}/([^\s@]{1,200})@"),
    ("hooks", r"hooks\.(?:slack|zapier)\.com/[a-z]{1,20}/([\w/-]{16,})"),
    ("webhook", r"(?:discord(?:app)?\.com/api/webhooks|\.office\.com/webhookb2)/([\w/@-]{16,})"),
    ("bearer", r"bearer +(?=[a-z._~+/-]{0,99}\d|[\w.~+/-]{24})([\w.~+/=-]{8,})"),
    (
        "authorization",
        r"""authorization[\\"'\]]{0,3} ?[:=,] {0,9}[\\"']{0,2}"""
        r"(?:(?:bearer|basic|token|bot|api-?key|key|negotiate|ntlm|ssws|splunk) +([\w.~+/=:-]++)"
        r"|(?:digest|oauth|aws4-hmac-sha256) +(\w{1,30}=[^\n']*+))",
    ),
    ("cookie", r"""cookie[\\"']{0,2}: {0,9}[\\"']{0,2}([\w.-]{1,99}=[^\n"'\\]++)"""),
    ("pass:", rf"-pass(?:in|out|word)? +pass:{_OPERAND}"),
    ("identified", rf"identified (?:with \w{{1,40}} )?(?:by|as) +(?:{QUOTED}|(\w*\d[^\s;]*+))"),
    ("password", r"password(?: +|\()'((?>(?:[^'\n]|'')+))'(?=\s*+(?:[;)\"]|$)| [a-z]{2})"),
    ("machine ", r"machine \S{1,99}\s{1,9}login \S{1,99}\s{1,9}password +(\S++)"),
    (
        "password ",
        r"password (?:(?:for|of) \S{1,60} )?(?:is|was|to|as):? +"
        rf"(?=[^\s\d!@#%*]{{0,40}}[\d!@#%*])(?!\d{{1,3}}\b){_OPERAND}",
    ),
    *((word, rf"{word}[^\n]{{0,50}}?{_THEN_A_PASSWORD}") for word in _PASSWORD_WORDS),
    ("password for", rf"set password for \S{{1,99}} ?= ?(?:{QUOTED})"),
    ("password", rf"password(?:(?: is)?(?: generated)? for \S{{1,60}}: +|:\r?\n *+){_ALONE}"),
    (" key", rf"(?:api|access|secret|unseal) key(?: \d| provided)?: +{_ALONE}"),
    ("password", r"""name=["'][\w.-]{0,60}password["']>([^<\n]{1,200})</"""),
    ("setuser", r"""acl setuser [^\n>]{1,200}>([^\s"']++)"""),
    ("%3d", r"(?:password|secret|token|api_?key)%3d((?:(?!%26)[^\s&\"']){6,})"),
    ("--user", rf"""--user[ =]["']?[a-z_][\w.@-]{{0,99}}:(?=\S{{0,99}}\d)(?!\d+\b){_OPERAND}"""),
    (" /p", rf" /p(?:ass(?:word)?|wd)?:(?!\w+=){_OPERAND}"),
    ("requirepass", rf"(?:requirepass|masterauth) +(?![=:]){_OPERAND}{_LAST}"),
    ("securestring", rf"convertto-securestring +(?:-string +)?(?!-){_OPERAND}"),
    ("auth", rf"""auth ?[=(] ?\(?["'][^"'\n]{{0,99}}["'], ?(?:{QUOTED})"""),
    (".login(", rf"""\.login\([^,()\n]{{1,99}}, ?(?:{QUOTED})"""),
    (":5432:", r":5432:[\w*-]{1,63}:[\w*-]{1,63}:(\S++)"),
    ("|", rf"(?:echo|printf|yes)(?: +-[ne]+| +.?%s(?:\\n)?.?)? +{_OPERAND}"
          rf"""["']? *\|(?!\|)(?! *[ef]?grep )[^\n|;&]{{0,200}}?{_READS_SECRET}"""),
    ("<<", rf"{_READS_SECRET}[^\n|;&<]{{0,200}}<<-? ?['\"]?(\w{{1,20}}+).?\n"
           r"((?:\S++\n){0,3}\S++)\n\1\b"),
    (" -u", rf" -(?:u|-user(?:name)?)[ =]\S{{1,99}} +-p +"
            rf"(?![\d:./]+(?:\s|$)|[-/~.]|\d+:\d){_OPERAND}"),
    ("@", r"""(?<![^\s"'=])[a-z][\w.-]{0,60}:([^\s:/@"']{4,200})@[a-z][\w.-]{0,200}:\d{2,5}\b"""),
    ("<<<", rf"{_READS_SECRET}[^\n|;&<]{{0,200}}<<< *{_OPERAND}"),
]  # fmt: skip

# What comes just before the password, for programs that take one. Case matters: -P may be a port.
_USER_AND = r"""["']?[^\s:%"']{0,99}[:%](?=[^\s"'])"""
_PROGRAMS = {
    r"mysql\w{0,9}|mariadb(?:-\w{1,9})?|7z[ar]?|(?:un)?rar": "-p",
    r"curl": rf"(?:-[a-zA-Z]{{0,4}}[uU] *|--(?:proxy-)?user[ =]+){_USER_AND}"
    r"|(?:-b|--cookie) +(?=\S{1,99}=)",
    r"https?|xh": rf"(?:-a|--auth)[ =]+{_USER_AND}",
    r"smbclient|rpcclient|smbcacls|lftp": r"""(?:-[Uu] *|--user[ =])["']?[^\s%,"']{1,99}[%,]""",
    r"login|twine|mongo(?:sh|dump|restore|export|import)?|cqlsh|cypher-shell|useradd|usermod"
    r"|rabbitmqadmin|jf|iscsiadm|beeline|rdesktop|(?:unlock|create)-keychain": (
        r"-p(?: +|(?=\S{0,99}\d))(?!\d{1,5}\b)"
    ),
    r"sqlcmd|bcp|[io]sql|tsql|zip|unzip|ipmitool|mosquitto_[ps]ub": "-P *",
    r"redis-cli|valkey-cli": "-a +|(?:AUTH|auth) +(?:\\w+ +(?=\\S))?",
    r"ldap[a-z]{3,6}|add-(?:generic|internet)-password": "-w +",
    r"openssl +(?:enc|aes|des)[\w-]{0,20}": "-[kK] +",
    r"nuget +push": "-k +",
    r"ssh-keygen": "-[NP] +",
    r"snmp[a-z]{3,8}": "-[cAX] +",
    r"secret +set": "(?:-b|--body|--value)[ =]+",
    r"create +secret": r"""--from-literal[ =]["']?[\w.-]{1,99}=""",
    r"sqlplus|expdp|impdp|sqlldr|rman": r"\w{1,99}/(?=[^\s@]{1,200}(?:@|\s|$))",
}
# Programs that take it by position, with all that comes between.
_POSITIONS = {
    "sshpass": "-p *",
    "htpasswd": rf"(?=[^\n;|&]{{0,40}}(?<=[ ])-\w*b)(?:-\w+ +){{1,4}}(?:{_SKIPPED}){{1,3}}"
    rf"(?=\S{{1,200}}{_LAST})",
    "mosquitto_passwd": rf"-b +(?:{_SKIPPED}){{2}}",
    "rabbitmqctl": rf"(?:add_user|change_password|authenticate_user) +{_SKIPPED}",
    "mysqladmin": r"(?:\S{1,99} +){0,8}?password +",
    "vault": r"(?:login|operator +unseal|unseal) +(?!-|\w+=)",
    "net": rf"(?:user +|use +(?:\w: +)?(?=\\)){_SKIPPED}(?!/)",
    "cargo|wandb": r"login +(?!-)",
    "db2": rf"(?i:connect +to +{_SKIPPED}user +{_SKIPPED}using) +",
    "poetry": rf"config +http-basic\.{_SKIPPED}{_SKIPPED}",
    "wpa_passphrase": _SKIPPED,
    "mc": rf"(?:alias +set|config +host +add) +(?:{_SKIPPED}){{3}}",
    "secrets|kv": rf"(?:set|put) +(?:{_SKIPPED})??\w{{1,99}}=",
    "user-secrets": rf"set +{_SKIPPED}",
    "bw": "unlock +(?!-)",
    "cf": rf"auth +{_SKIPPED}",
    "wifi": rf"connect +{_SKIPPED}password +",
}
_LEADS = [
    *((name, rf"{_OPTIONS}(?:{flag})") for name, flag in _PROGRAMS.items()),
    *((name, rf" +{lead}") for name, lead in _POSITIONS.items()),
]
_ANY_PROGRAM, _WITHOUT_FLAGS = (
    re.compile(rf"(?<![\w-])(?:{'|'.join(names)})(?= )")
    for names in ([*_PROGRAMS, *_POSITIONS], [*_POSITIONS, "sqlplus|expdp|impdp|redis-cli"])
)
# A Kubernetes Secret, whose entries may have any name.
_SECRET_DATA = re.compile(r"(?m)^( {0,20})(?:stringData|data):\r?\n((?:\1 ++[^\n]*+\n?)+)")
_ENTRY = re.compile(r"(?m)^ ++[\w.-]++: ++(\S[^\r\n]*+)")
_INSERT = re.compile(r"(?i)insert into [^\s(]{1,99} ?\(([^()]{1,999})\)\s{0,9}values")
_ROW = re.compile(r"\(((?>(?:'[^']{0,999}'|\([^()]{0,99}\)|[^'()]){1,999}))\)")
_CELL = re.compile(r"\s*+(?:'((?>(?:[^']|'')*))'|(?>(?:\([^()]*+\)|[^,])+))[^,]*+,?")

# As people choose a password: both cases, a digit and a symbol. Not a cell, as in Sheet1!A2.
_CHOSEN_HINT = re.compile(r"[!#$*@](?<=\w.)")
_CHOSEN = re.compile(
    r"(?<![\w!#$*@.-])(?=\S{0,30}[A-Z])(?=\S{0,30}[a-z])(?=[\w!#$*@-]{0,30}\d)"
    r"(?=\w{1,30}!(?!\$?[A-Z]{1,2}\$?\d+\b)|\w{6,30}[#$*@](?![\w{(])|[A-Za-z]@\w{4,30}\b(?![.-]))"
    r"[\w!#$*@-]{8,32}+(?![(\[=])",
    re.ASCII,
)
_LONG_RUN = re.compile(r"[A-Za-z0-9]{12,}+[\w+/=-]*+", re.ASCII)
_START = re.compile(r"[\w+-]*(?:/(?![a-z]+\b)[\w+-]+)*", re.ASCII)
# These two are matched at the end of what comes before a random value.
_CUE = re.compile(
    r"(?i:pass(?!ed|ing|eng)|assword|pwd|secret|token(?!s|iz)|key(?!word|error|board)|cred(?!it)"
    r"|auth(?!ors?\b)|login|sign.?in|hook|licen[sc]e|bearer|basic\b|unseal|session=|community"
    r"|contraseña|senha|密码|пароль)"
    r"[^\n]{0,60}(?:\n[^\n]{0,30}){0,2}$"
    r"""|\s-[a-zA-Z]{1,2} *["']?$|://$|/v\d/$|[?&](?:code|k|t|appid)=$|\b(?:using|use \S+ \S+) $"""
    r"""|\b[A-Z][A-Z0-9_]{2,60}["']?(?: ?[=:,] ?| )["']?$|\b[A-Z]\w{2,40}\(["']$"""
    r"""|[\s"'](?!(?i:sha|md)\d)[\w.@-]{2,60}[:%]$"""
)
# Hexadecimal text is a hash far more often than a key, so the sign must be right beside it.
_CLOSE_CUE = re.compile(
    r"(?i)(?:passw(?:or)?d|secret|token|(?:api|access|app).?key|login|appid|hook|/v\d(?=/)"
    r"|pwd|credential|\bpass|\bauth|\s-[aw](?= ))"
    r"(?: (?:is|provided|given|used))?\W{1,5}$"
)
_OTHER = re.compile(
    r"(?i:(?:\b|_)(?:u?u?id|sha\d*|hash|digest|checksum|commit|etag|cursor|nonce|fingerprint|name"
    r"|address|trace|request|version|public.?key|pub.?key|ssh-\w+|nistp\d+|base64|h1"
    r"|(?:page|next|continuation|sync).?token|idempotency.key)|(?-i:[a-z]I[dD]))s?\W{1,6}$"
)
_KEY_PREFIX = re.compile(r"(?i)(?:[a-z]{1,12}[_-])?(?:sk|key|tok|token|pat|api|secret|live)[_-]")
# As in cus_... or call_...: a short word for the kind of thing that the id belongs to.
_ID_PREFIX = re.compile(r"(?!sk|key|tok|pat|api|live)[a-z]{2,5}_$|chatcmpl-")
_HEADING = re.compile(
    r'(?:([\w |,\t"-]{0,300}([|,\t]))|(?=[\w "]{0,40}([|,\t])))[ "]*+\w{0,20}passw(?:or)?d[ "]*+'
    r'(?:[|,\t][\w |,\t"-]{0,300})?\r?\n'
)

# Few texts need any one of the rules, and the hook starts afresh for every call.
_compiled = cache(re.compile)


def placed_secrets(text: str, lower: str) -> Iterator[Span]:
    matches = [m for hint, rule in _RULES if hint in lower for m in _compiled(rule).finditer(lower)]
    # A command is often quoted as a list of words. Its length must not change.
    command = text.replace("', '", "    ").replace('", "', "    ").replace('","', "   ")
    for program in (_ANY_PROGRAM if " -" in command else _WITHOUT_FLAGS).finditer(command):
        for lead in _leads_of(program[0]):
            if match := _compiled(lead + _OPERAND).match(command, program.end()):
                matches.append(match)
    for match in matches:
        start, end = match.span(match.lastindex or 0)
        if start < end and not STAND_IN.match(text[start:end]):
            yield start, end
    if LONG_RUN_HINT.search(text):
        yield from _random_values(text)
    if _CHOSEN_HINT.search(text):
        chosen = (match.span() for match in _CHOSEN.finditer(text))
        yield from (one for one in chosen if _CUE.search(text[max(0, one[0] - 100) : one[0]]))
    if "passw" in lower and "\n" in text:
        yield from _password_columns(text, lower)
    if "insert into" in lower and ("passw" in lower or "secret" in lower or "token" in lower):
        yield from _inserted(text)
    if "kind: Secret" in text:
        for block in _SECRET_DATA.finditer(text):
            entries = _ENTRY.finditer(text, *block.span(2))
            yield from (one.span(1) for one in entries if not STAND_IN.match(one[1]))


@lru_cache(maxsize=256)
def _leads_of(program: str) -> list[str]:
    return [lead for name, lead in _LEADS if re.fullmatch(name, program)]


def _random_values(text: str) -> Iterator[Span]:
    """Random text that comes soon after a sign of a secret, and is not said to be an id."""
    for run in _LONG_RUN.finditer(text):
        value = run[0]
        if value.isdigit() or (value.isalpha() and value[1:].islower()):
            continue
        lead = _START.match(text[max(0, run.start() - 60) : run.start()][::-1])
        start = run.start() - (lead.end() if lead else 0)
        if text[start] == "-":
            start = min(start + 2, run.start() + 1)  # A flag, with its value attached.
        if run.end() - start < 16 or not looks_random(value):
            continue
        before = text[max(0, start - 100) : start]
        if _OTHER.search(before[-40:]) or _ID_PREFIX.match(text, start, run.start()):
            continue
        cue = _CLOSE_CUE if value.islower() or value.isupper() else _CUE
        if _KEY_PREFIX.match(text, start, run.start()) or cue.search(before):
            yield start, run.end()


def _inserted(text: str) -> Iterator[Span]:
    """The values that an `INSERT` gives to a column with a telling name."""
    for insert in _INSERT.finditer(text):
        columns = [one.strip(' \n"`') for one in insert[1].split(",")]
        for row in _ROW.finditer(text, insert.end(), insert.end() + 4000):
            for column, cell in zip(columns, _CELL.finditer(text, *row.span(1)), strict=False):
                if cell[1] and hides(column, cell[1]):
                    yield cell.span(1)
            if text[row.end() : row.end() + 1] != ",":
                break


def _password_columns(text: str, lower: str) -> Iterator[Span]:
    """The cells below a heading that says "password", as a query or a CSV file gives them."""
    column, border, position = None, "", 0
    for line in text.splitlines(keepends=True):
        if column is not None and len(cells := line.split(border)) > column:
            cell = cells[column].strip(' "\r\n')
            if is_more_than_a_word(cell) and not STAND_IN.match(cell):
                start = (
                    position + len(border.join([*cells[:column], ""])) + cells[column].find(cell)
                )
                yield start, start + len(cell)
        elif not line.startswith(("+-", "--")):
            column = None
            if heading := _HEADING.fullmatch(lower, position, position + len(line)):
                border = heading[2] or heading[3]
                column = (heading[1] or "").count(border)
        position += len(line)
