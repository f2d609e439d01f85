"""What the words of an error say about its kind, whichever program or service wrote them."""

import re
from functools import lru_cache
from typing import NamedTuple

from forewarn_shared.review import CauseKind


class Worded(NamedTuple):
    kind: CauseKind
    # Evidence may overrule wording that is not sure.
    sure: bool = True
    # What sort of thing is missing or rejected, and its name.
    family: str = ""
    name: str = ""


def _any(pattern: str) -> re.Pattern[str]:
    """A line break stands for `|`. A space stands for itself, and case does not matter."""
    return re.compile("|".join(one.strip() for one in pattern.strip().splitlines()), re.IGNORECASE)


_Q = r"""['"`‘’]?"""
_N = r"([\w@.][\w@./+:-]{0,80}?)"
_VARIABLE = r"(?<![\w$])\$?((?-i:[A-Z][A-Z\d]*_[A-Z\d_]+))"
_UNSET = r"(?:not (?:set|defined|found|configured)|unset|undefined|missing|required|empty)"
_ODD = r"(?:unknown|unrecogni[sz]ed|unsupported|invalid|illegal|unexpected|no such|bad)"
_END = r"""(?=['"`’]|[.,;:]?(?: |$))"""

_NAMED: tuple[tuple[str, CauseKind, re.Pattern[str]], ...] = (
    ("program", "environment", _any(rf"""
        command not found: {_N}{_END}
        {_N}: command not found
        sh: (?:(?:line )?\d+: )?{_N}: not found$
        {_Q}{_N}{_Q} is not recognized as
        {_Q}{_N}{_Q}: executable file not found
        \bspawn(?:Sync)? {_N} ENOENT
        ^make(?:\[\d+\])?: ([a-z][\w+-]*): No such file
        ^(?:/usr/bin/)?env: {_Q}(\w+){_Q}: No such file
    """)),
    ("module", "environment", _any(rf"""
        No module named {_Q}(\w[\w.]{{0,80}}?){_END}
        (?:cannot|can't|could not) (?:find|locate) (?:module|package|gem) {_Q}(?!\.){_N}{_END}
        cannot load such file -- (?!\.){_N}{_END}
        there is no package called {_Q}{_N}{_END}
        no required module provides package {_N}{_END}
        (lib[\w.+-]+): cannot open shared object
    """)),
    ("variable", "environment", _any(rf"""
        {_VARIABLE}{_Q}:? (?:\w+ ){{0,3}}(?:{_UNSET}|must be set|unbound variable)
        (?:missing|{_UNSET}:|environment variable|env var
        KeyError:) (?:\w+:? ){{0,3}}{_Q}{_VARIABLE}
    """)),
    ("table", "usage", _any(rf"""
        \b(?:table|relation|view)(?: with name)? {_Q}{_N}{_Q} (?:does(?:n't| not) exist
        (?:was )?not found)
        (?:no such table|invalid object name|unknown table):? {_Q}{_N}{_END}
    """)),
    ("column", "usage", _any(rf"""
        (?:unknown column|no such column|invalid column name|no column named):? {_Q}{_N}{_END}
        \bcolumn {_Q}{_N}{_Q} (?:of relation \S+ )?(?:does not exist|not found)
    """)),
    ("flag", "usage", _any(rf"""
        {_ODD} (?:\w+ )?(?:option|flag|argument|switch|predicate)s?:? {_Q}(--?\w[\w-]{{0,40}})
        (?:flag provided but not defined:|(?:does not|doesn't) (?:support|accept
        take)) {_Q}(--?\w[\w-]{{0,40}})
    """)),
    ("command", "usage", _any(rf"""
        (?:missing script|no rule to make target|no such tool(?: available)?
        unknown tool):? {_Q}{_N}{_END}
        (?:unknown|unrecogni[sz]ed|no such) (?:sub)?command:? ['"`‘]{_N}{_END}
    """)),
)  # fmt: skip

# A compiler, a type checker, a linter or a test speaks of the code.
_DIAGNOSIS = _any(r"""
    ^\S+\.\w{1,6}(?::\d+:\d+:? |:\d+: (?:error|warning|[A-Z]\d)|\(\d+,\d+\): |:\[\d+,\d+\])
    \berror(?: ?\[?[A-Z]{1,3}\d{3,5}\]?):
    ^\[ERROR\] \S+\.(?:java|kt|scala)|^e: \S+\.kt|^\d+:\d+ +(?:error|warning)|^[A-Z]{1,4}\d{3,4} \S
    \bassert(?:ion)?(?:Error|Failed\w*| fail|\b.*(?:==|!=| in | is ))|^assert |^expect\(
    \bexpected:? .{0,80}\b(?:to (?:be|equal|have|match|contain)|received:|but was)
    ^(?:--- )?FAIL(?:ED)?\b(?! to )(?:: \w+ \(|:? \S+(?:::|\.\w|/)|: Test)|^not ok \d
    \b[1-9]\d* (?:\w+ )?(?:failed|failing|failures?|problems?|offen[cs]es?)\b(?! (?:attempt|login))
    \b(?:tests?|specs?|checks?|build|lint\w*|compilation|type.?check\w*)(?: \w+)? (?:failed|failure)
    would (?:be )?reformat|code style issues|undefined reference|panicked at|\bfound \d+ errors?
    segmentation fault|introduced (?:new )?syntax error|merge conflict|^panic:
""")
_HEADER = re.compile(r"fatal error: (\S+\.h\w*): No such file")
_REPORT = re.compile(
    r"^[\s=]*(?:Tests?(?: Files| Suites)?:? +|Found )?[1-9]\d* (?:failed|failing|errors?)\b"
    r"|^(?:--- )?FAIL(?:ED)?[: \t]|^test result: FAILED|Tests run: \d|\d examples?, [1-9]"
    r"|^E   |[1-9]\d* problems? \(|could not compile|BUILD FAIL|^# fail [1-9]",
    re.MULTILINE,
)
_TRACEBACK = re.compile(
    r"^Traceback \(most|^\s+File \".*\", line \d|^\s+at \S.*:\d+\)?$|^goroutine \d|\.rb:\d+:in "
    r"|^Exception in thread|^Node\.js v\d|^(?:[\w$]+\.)*[A-Z]\w*(?:Error|Exception)\b",
    re.MULTILINE,
)

_TRANSIENT = _any(r"""
    (?:^|\b(?:http\S*|status|code|error|returned)\W{1,3}|: )(?:408|425|429|50[0234]|529)\b(?![,.]\d)
    rate.?limit|too many (?:requests|connections)|throttl|timed out
    (?<![-_'"`])\btime-?out\b(?! (?:must|should|param|arg|value|option|is))
    TimeoutError|ETIMEDOUT|deadline.exceeded|temporar(?:il)?y (?:un|fail|err)|service.unavailable
    overloaded|(?:try again|retry) (?:later|in \d|after|shortly)|deadlock|database is locked
    could not (?:get|obtain|acquire) (?:the )?lock|lock wait|index\.lock|resource busy|is busy
    connection (?:reset|aborted|closed)|ECONNRESET|EAI_AGAIN|socket hang up|bad gateway
    internal server error|not (?:yet )?ready|starting up|under maintenance
""")
# An outage, or a service that every run has to start.
_UNREACHABLE = _any(r"""
    connection (?:refused|error|failed)|ConnectionError|ECONNREFUSED|ENOTFOUND|unreachable
    (?:not|n't|failed to|unable to) connect|could not resolve host|name or service not known
    address already in use|EADDRINUSE|\bunavailable|port \S+ is (?:already )?(?:in use|allocated)
""")
_ENVIRONMENT = _any(r"""
    permission denied|operation not permitted|\bE(?:ACCES|PERM|ROFS|NOSPC|BADENGINE)\b|are you root
    read-only (?:file|transaction|database|mode)|no space left|disk (?:is )?full
    access (?:is )?denied
    not installed|(?:not|n't) (?:been )?(?:configured|enabled|initiali[sz]ed|loaded)
    improperly.?configured
    externally.managed|not a git repository|dubious ownership|tell me who you are|identity unknown
    (?:environment variable|env var)|\bnot (?:found )?(?:in|on) (?:your |the )?\$?PATH\b
    requires? (?:a different )?(?:python|node|java|go|ruby|rustc?|php|npm|pnpm|version)\b
    requires? \S+ ?[>=]=
    (?:unsupported|incompatible) (?:\w+ )?(?:engine|version|platform)|engine \S+ is incompatible
    (?:repo|repository|project|workspace) (?:uses|requires|is configured)|please (?:\w+ )?install
    unable to locate (?:package|credentials)|no matching distribution|could not find a version
    (?:^|\b(?:http\S*|status|code|error)\W{1,3}|: )40[13]\b|unauthori[sz]ed|unauthenticated
    forbidden
    not (?:logged in|authenticated|authori[sz]ed|accessible by)|auth\w* (?:is )?(?:failed|required)
    (?:invalid|expired|missing|bad|no)[ _](?:\w+[ _])?(?:token|credentials?|api.key)|auth login
    (?:token|credentials?|session|key) (?:has |is |have )?expired
    (?:insufficient|missing)[ _](?:\w+ )?(?:scope|permission|privilege)
    certificate verify failed|self.signed cert|bad interpreter|exec format error|not a tty
    cannot open display
    docker daemon|network (?:access|restrictions?)|blocked by (?:\w+ ){0,2}(?:policy|proxy|sandbox)
    out of memory|protected branch|executable doesn't exist|virtual ?env\w* (?:is )?(?:not|required)
""")
# One record's own state.
_ITS_STATE = _any(r"""
    \b(?:account|card|user|customer|mailbox)\b.{0,40}\b(?:locked|suspended|frozen|closed|blocked
    disabled|declined|deactivated|expired)
    already (?:exists?|taken|registered)|file exists|duplicate (?:key|entry)|unique constraint
""")
_ABSENT = _any(r"""
    not.?found|no such|does(?: not|n't) exist|\b404\b|\b410\b|ENOENT|(?:is|not) a directory
    (?:could|can|did)(?: ?not|n't|'t) (?:be )?(?:find|found|resolve|locate|match|stat|access|open)
    (?:unable|failed) to (?:find|locate|resolve|access jarfile)
    \b(?:no|0|zero)[ _](?:\w+ ){0,4}(?:results?|match\w*|found|rows|hits)
    unknown (?:revision|user|id|customer|order|account|host)|invalid (?:\w+[ _])?id\b
    bad (?:revision|object)
    is not running|no (?:\w+ ){1,2}(?:with|for|named) |no (?:changes?|edits?|replacements?)\b
    nothing (?:added )?to \w
""")
# What is absent is a part of the interface, and not a record.
_OF_THE_INTERFACE = _any(r"""
    (?:tool|endpoint|route|parameter|argument|field|property|function|operator|script
    command)s? (?:\S+ )?(?:was |is )?(?:not found|does(?: not|n't) exist)
    no such (?:tool|option|function|field|command)|^method not found
""")
_USAGE = _any(rf"""
    {_ODD}[ _](?:\w+[ _]){{0,2}}(?:option|flag|arg|param|command|subcommand|field|key|propert|choice
    value|type|format|input|request|syntax|operat|token|json|quer|function|character|escape|date
    enum)
    validation.?(?:error|failed)|(?:is|are) required
    required (?:\w+ )?(?:arg|param|field|propert|flag|option)
    field required|missing (?:\w+ ){{0,2}}(?:arg|param|field|operand|key|propert|value)
    requires? an? (?:arg|value)
    (?:must|should) (?:\w+ )?(?:be an? |be one of|be valid|be in |include|contain|have|match|provide
    specify|precede|start with|end with)
    (?:exactly|at least|only) one of|mutually exclusive
    cannot be (?:used|combined) (?:with|together)|too (?:many|few) arg
    syntax error|error in your \w+ syntax|parse error|malformed|unexpected (?:EOF|end)|unterminated
    is ambiguous|group by
    (?:not|n't) support|method not allowed|(?:^|\W)(?:405|413|415|-3260[012])\b|^usage:
    expected (?:an? |type |string|number|array|object)
    \buse .{{1,80}} instead|\bdid you mean|deprecated|has been (?:removed|renamed)
    no longer supported
    (?:exceeds?|over|above) (?:the )?(?:\w+ )?(?:max|limit)\w* (?:\w+ )?(?:tokens|size|length
    characters|bytes)|too (?:large|long|big|much)
    (?:read|view|open|load|call|run|select|navigate|start|create)\w* .{{0,60}}\b(?:first|before)\b
    since (?:it was )?(?:last )?read
    (?:not|n't) (?:an? )?(?:valid|absolute)|(?:can ?not|can't|must not) be (?:empty|null|blank)
    \bis empty|non.?empty
    (?:not|n't) contain|binary (?:file|data)|(?:found \d+|multiple) (?:matches|occurrences)
    not unique|no upstream branch
""")
_PRECONDITION = _any(r"""
    \bonly\b.{1,60}\b(?:can|may|allowed|eligible)\b|\bcan only\b
    (?:can ?not|can't|may not) be \w+(?:ed|t|n)\b
    not (?:eligible|allowed|permitted|enough|available|refundable|mergeable)|ineligible|insufficient
    \bmust be \w+ed\b|should be \w+|\balready \w+|has been \w+ed|\bexceed(?:s|ed)?\b
    out of stock|sold out
    \b(?:outside|out of|past|after|beyond) (?:\w+ |\d+-day ){0,4}(?:window|period|deadline|hours)
    window (?:has )?(?:closed|expired|passed)
    (?:requires?|needs?) (?:\w+ )?(?:approval|confirmation|review)|precondition|\b(?:409|412)\b
    (?:invalid|current|wrong) (?:state|status|transition)|does not match|policy
""")
_STATUS = re.compile(r"\b4\d\d\b")
_EMPTY_WORDS = re.compile(
    r"(?i)^make\S*: \*\*\* \[.*\]|\b(?:an?|the|error|fail\w*|exit\w*|code|status|with|tool|call"
    r"|command|process|execution|request|unknown|unexpected|internal|occurred|something|went|wrong"
    r"|non-zero|killed|terminated)\b"
)
_READ = 4000


def says_nothing(line: str) -> bool:
    """Whether it only reports that something failed, as "Exit code 1" does."""
    return not re.search(r"[^\W\d]", _EMPTY_WORDS.sub("", line))


def worded(line: str, output: str, *, runs_code: bool, checks: bool) -> Worded:
    """`runs_code`: the call runs a program or a script. `checks`: it tests or lints."""
    ends = output if len(output) <= 2 * _READ else f"{output[:_READ]}\n{output[-_READ:]}"
    report = (runs_code or checks) and bool(_REPORT.search(ends))
    return _worded(line, report, runs_code and bool(_TRACEBACK.search(ends)), checks, runs_code)


@lru_cache(maxsize=2048)
def _worded(line: str, report: bool, raised: bool, checks: bool, runs_code: bool) -> Worded:
    if header := _HEADER.search(line):
        return Worded("environment", False, "header", header[1])
    if _DIAGNOSIS.search(line):
        return Worded("finding", True, "report")
    for family, kind, pattern in _NAMED:
        if found := pattern.search(line):
            # A module may be one that the run has yet to write, and a table one that it forgot.
            sure = family != "module" and not report
            return Worded(kind, sure, family, found[found.lastindex or 0])
    if report and not _UNREACHABLE.search(line):
        return Worded("finding", True, "report")
    if _TRANSIENT.search(line):
        return Worded("transient")
    if _ITS_STATE.search(line):
        return Worded("record")
    if _ENVIRONMENT.search(line):
        return Worded("environment")
    if _UNREACHABLE.search(line):
        return Worded("transient", sure=False)
    # What a program raises is about its own code, whatever the words.
    if raised:
        return Worded("finding", sure=False)
    if _ABSENT.search(line) and not _OF_THE_INTERFACE.search(line):
        return Worded("record", sure=False)
    if checks:
        return Worded("finding", sure=False)
    if _USAGE.search(line) or _OF_THE_INTERFACE.search(line):
        return Worded("usage")
    # A program that only exits has given its verdict. A service that gives no reason may recover.
    if says_nothing(line) and not _STATUS.search(line):
        return Worded("finding" if runs_code else "transient", sure=False)
    return Worded("precondition") if _PRECONDITION.search(line) else Worded("usage", sure=False)
