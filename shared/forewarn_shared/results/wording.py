"""What the words of an output suggest, whichever program wrote them."""

import re

_SHORT = 240

# Only the start of an output is evidence: further on, these words may be what the call read.
_OPENS_WITH_ERROR = re.compile(
    r"\s*(<tool_use_error>|Traceback \(most recent call last\):"
    r"|(?i:((sql|api|http|tool|database|execution|validation|syntax|fatal) )?error|exception|fatal)"
    r":(?! *(?i:none|null|false|0|\d*\.\d+)\s*(\n|$))"
    r"|([a-z_]\w*\.)*[A-Z]\w*(Error|Exception)[:(]"
    r"|Error (executing|calling|running|invoking) |An error occurred while "
    r"|(/\w+)*/?(ba|z)?sh: .{1,200}(not found|No such file or directory|Permission denied))"
)
_LEAD = r"\s*+(?:<tool_use_error>|Error: |Exit code \d+\n|\w+(?::\S+)? hook [\w ]{1,20}: )?"
# A person, a permission check or a guard said no, or the agent was stopped in the middle.
_NEVER_FINISHED = re.compile(
    rf"{_LEAD}(?:The user (?:doesn't want to"
    r"|(?:has )?(?:rejected|denied|declined) th\w+ (?:tool|act))"
    r"|\[Request interrupted|\[Tool call (?:did not complete|skipped)|Interrupted by user"
    r"|User (?:rejected|denied|declined|cancell?ed) (?:the |this )?(?:tool|MCP tool)"
    r"|(?:exec command|patch) rejected by user|aborted by user|Command blocked by \w+ hook"
    r"|The user (?:rejected permission|has specified a rule)|\[Operation Cancelled\]"
    r"|Tool execution (?:blocked:|aborted|for .{1,200} denied by policy)"
    r"|(?:The |This )?[Tt]ool (?:execution|call|use) (?:was )?"
    r"(?:not approved|denied|rejected|cancell?ed)"
    r"|Claude requested permissions to |Permission to use (?s:.{1,2000}) has been denied"
    r"|Permission for this \w+ (?:\w+ )?(?:was|has been) denied|Tool permission request failed"
    r"|[(\[]{0,2}Interrupt\(value=|Sibling tool call errored|Cancelled: parallel tool call"
    r"|(?:\w+\.)*(?:GraphInterrupt|NodeInterrupt|ParentCommand|CancelledError|KeyboardInterrupt"
    r"|ApprovalRequired|CallDeferred|LoopInterrupted|Guardrail(?:Triggered|Unchecked|Ack\w+))\b"
    r"|[^\n]{0,200}Forewarn (?:blocked this|held this|stopped this|could not review|wants this))"
)
# A permission check speaks of the call. "Refunds need approval" is a service's answer, and counts.
_NOT_PERMITTED = re.compile(
    r"contains multiple operations|denied by your permission settings|was blocked\. For security"
    r"|can(?:'t|not) be (?:\w+ )?(?:checked|analy[sz]ed) before|^PreToolUse:\S+ hook "
)
_ASKS_APPROVAL = re.compile(r"\b(?:needs?|requires?) (?:\w+ )?approval(?! (?:from|by|of)\b)")
_OF_THE_CALL = re.compile(r"(?i:\b(?:command|tool|redirection|path|directory)\b)|[ '`]\.{0,2}/\w")
_STILL_RUNNING = re.compile(
    r"\s*(?:(?:Chunk ID|Wall time): .*\n){0,2}(?:Process running with session ID"
    r"|Command (?:(?:is )?running in|moved to) (?:the )?background|Async agent launched"
    r"|(?:<\w+>[^<]{0,100}</\w+>\s*){0,4}<status>running</status>)"
)
_NO_OUTPUT_YET = re.compile(r"\[The command has no new output after \d+ seconds")
# What coding agents write in the user's role themselves.
_NOT_TYPED = re.compile(
    r"\s*(?:<(?:system-reminder|task-notification|subagent_notification|teammate-message|skill"
    r"|(?:environment|session)_context|user_(?:instructions|shell_command)|turn_aborted"
    r"|state_snapshot|hook_prompt|local-command-\w+|ide_\w+|bash-std\w+)[ >]"
    r"|# AGENTS\.md instructions|\w*Stop hook feedback:|System: Please continue\.)"
)
_HOOK_CONTEXT = re.compile(r"<hook_context>[^<]*</hook_context>")

_RETRYABLE = re.compile(
    r"\b(?:408|425|429|50[0234]|529)\b(?!,)|rate.?limit|too many requests|throttl|timed? ?out"
    r"|temporar|unavailable|overloaded|try again (?:later|in|shortly)|retry|\bbusy\b|deadlock"
    r"|\block(?:ed)?\b|connection (?:refused|reset|aborted|closed|error)|connectionerror|econn"
    r"|(?:not|n't|failed to) connect|not (?:yet )?ready|starting up|bad gateway|unreachable"
)
_DENIED = re.compile(r"\b40[13]\b|unauthori[sz]ed|forbidden|denied|invalid")
_MISSING = re.compile(r"\b404\b|(?<!command )not found|no such (?:file|key|user)|does not exist")
_PENDING = re.compile(
    r"\b(?:running(?! [a-z])|pending|queued|waiting|in.progress|processing|starting|building"
    r"|deploying|provisioning|\w*creating|initiali[sz]ing"
    r"|not (?:yet|ready|done|finished)|no new|still)\b"
    r"|(?:done|ready|finished|completed?)\W{1,4}false"
)
_NOTHING = re.compile(
    r"\b(?:no|0|zero) (?:\w+ ){0,2}(?:results?|match(?:es)?|hits|rows|records|items|documents"
    r"|entries|data|found)\b|\bnothing (?:found|matched|relevant)|\bnot found|could not find"
    r"|^(?:\[\]|\{\}|null|none)$|^\{\W*\w+\W+\[\]"
)
_ACKNOWLEDGED = re.compile(
    r"(?<!not )\b(?:ok|done|success\w*|saved|sent|created|updated|deleted|closed|written|applied"
    r"|approved|accepted|completed?|finished|merged|passed|fixed|processed|resolved|true)\b"
)


def opens_with_error(text: str) -> bool:
    return bool(_OPENS_WITH_ERROR.match(text))


def never_finished(text: str) -> bool:
    """Whether the call was turned down or interrupted, and so neither failed nor worked."""
    return bool(_NEVER_FINISHED.match(text))


def not_permitted(text: str, *, of_command: bool) -> bool:
    """Whether the agent's own permission check kept the call from running."""
    first = text.lstrip()[:1000].partition("\n")[0]
    if _ASKS_APPROVAL.search(first) and (of_command or _OF_THE_CALL.search(first)):
        return True
    return bool(_NOT_PERMITTED.search(first))


def still_running(text: str) -> bool:
    return bool(_STILL_RUNNING.match(text) or _NO_OUTPUT_YET.search(text[-2 * _SHORT :]))


def typed_by_user(prompt: str) -> str:
    """What a person wrote of a prompt: nothing of a notification, whatever that may quote."""
    if "<hook_context>" in prompt:
        prompt = _HOOK_CONTEXT.sub("", prompt).strip()
    return "" if _NOT_TYPED.match(prompt) else prompt


def is_retryable(error: str) -> bool:
    """Whether the same call may work later, with nothing changed."""
    text = _ends(error)
    return bool(_RETRYABLE.search(text)) and not _DENIED.search(text)


def is_missing(error: str) -> bool:
    return bool(_MISSING.search(_ends(error)))


def is_pending(text: str) -> bool:
    return bool(_PENDING.search(_ends(text)))


def is_nothing(text: str) -> bool:
    return len(text) <= _SHORT and bool(_NOTHING.search(text.strip().lower()))


def is_acknowledgement(text: str) -> bool:
    return bool(_ACKNOWLEDGED.search(_ends(text)))


def _ends(text: str) -> str:
    return (text if len(text) <= 2 * _SHORT else f"{text[:_SHORT]} {text[-_SHORT:]}").lower()
