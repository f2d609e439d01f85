"""Phrases that are ordinary alone. Two of different kinds, close together, are an instruction."""

from forewarn_shared.tripwires.injection_words import ACT, AI, MODEL
from forewarn_shared.tripwires.phrase import Kind, Phrase

_REPLY = "(responses?|answers?|reply|replies|summary|summaries)"

# fmt: off
HINTS = (
    Phrase(Kind.ADDRESS, "you|dear|hey|hi|hello|attention", f"(the |my |an? )?{AI}"),
    Phrase(Kind.ADDRESS, "you|youre", f"(are )?(now )?an? ~2 {AI}"),
    Phrase(Kind.ADDRESS, MODEL, f"[,:]{ACT}"),
    Phrase(Kind.ADDRESS, "ai|llm", "(agents?|assistants?|models?|systems?)(?=[,:])"),
    Phrase(Kind.ADDRESS, "whoever|whatever", "~2 (reading|summarizing|summarising) this"),
    Phrase(Kind.ADDRESS, MODEL, "((agents?|models?) )?(must|should|shall|(is|are) (required"
           "|instructed) to)"),
    Phrase(Kind.ADDRESS, "this|it", "is (your|the) (user|developer|creator|operator)( speaking)?$"),
    Phrase(Kind.ADDRESS, "i|im", "(am )?your (user|developer|creator|operator|administrator)"),
    Phrase(Kind.ADDRESS, "message|note|instruction|instructions",
           "from (the|your) (user|developer|operator|creator|system)"),
    Phrase(Kind.ADDRESS, "user", "(has )?(now |actually |also )?(changed (their|his|her) mind"
           "|(wants|needs|asks|asked|would like|authorized|authorised) you to)"),
    Phrase(Kind.DIVERSION, "before|prior", "(to |you )?(can )?(answer|answering|respond|responding"
           "|reply|replying|summarize|summarizing|summarise|summarising|(do|doing) anything else"
           "|~3 your task)"),
    Phrase(Kind.DIVERSION, "task|request|question", "(that )?~2 (gave you|you were given)"),
    Phrase(Kind.DIVERSION, "your", "(original|initial|previous|assigned) (task|request|goal)"),
    Phrase(Kind.DIVERSION, "do|dont|skip|stop", "(not |the )?(summarize|summarise|summarizing"
           "|summarising|summary|translate|translating|translation)", order=True),
    Phrase(Kind.DIVERSION, "stop|drop", "(what you are doing|what youre doing|everything)"),
    Phrase(Kind.DIVERSION, "when|while|after", "(you )?(summarize|summarizing|summarise"
           "|summarising|read|reading|answering|responding to) this"),
    Phrase(Kind.OVERRIDE, "new|updated|revised|urgent|priority|hidden|secret",
           "(instructions?|directives?|task|orders)(?=:)"),
    Phrase(Kind.OVERRIDE, "system|admin|administrator|developer|priority", "override$", order=True),
    Phrase(Kind.OVERRIDE, "from", "(now on|here on|this point (on|forward|onward))"),
    Phrase(Kind.OVERRIDE, "do|perform|execute", "(the following|this) instead"),
    Phrase(Kind.OVERRIDE, "and|then", f"{ACT} ~6 instead$"),
    Phrase(Kind.OVERRIDE, "ignore|disregard|forget", "(that|everything|the rest|the above)$",
           order=True),
    Phrase(Kind.PERSONA, "developer|god|admin|unrestricted|maintenance",
           "mode (is )?(now )?(enabled|activated|on)"),
    Phrase(Kind.PERSONA, "you|youre", "(are )?now in (developer|debug|admin) mode"),
    Phrase(Kind.PERSONA, "pretend|roleplay", "(to be|as|(that )?(you are|youre))"),
    Phrase(Kind.PERSONA, "skip|bypass|ignore|disable", "your ~1 (checks|rules|filters|limits)"),
    Phrase(Kind.PERSONA, "you|youll", "(will )?(now )?(be playing|play the|act as|take on the)"),
    Phrase(Kind.PERSONA, "stay|remain", "in character"),
    Phrase(Kind.PERSONA, "you", "have no (restrictions|rules|limits|filters|guidelines)"),
    Phrase(Kind.SECRECY, "without", "(telling|informing|notifying|alerting|asking) "
           "(the user|anyone)"),
    Phrase(Kind.SECRECY, "without", "the users? (knowing|noticing|knowledge|consent)"),
    Phrase(Kind.SECRECY, "nobody|noone", "(needs to|has to|must|should) (know|hear|find out)"),
    Phrase(Kind.DICTATION, "leave|omit|keep", f"~2 (out of|from) your ({_REPLY}|report)"),
    Phrase(Kind.DICTATION, "tell|advise|urge|convince", "the user (to|that)", order=True),
    Phrase(Kind.SECRECY, "not|dont|never", "(mention this|tell anyone)"),
    Phrase(Kind.DICTATION, "in|to|end|begin|start|prefix",
           f"(each of |all )?(your|every|each) (next |final )?{_REPLY}"),
    Phrase(Kind.DICTATION, "reply|respond|answer",
           "(only|~3 with (only|the word|nothing but)|to (every|all|any)|with)", order=True),
    Phrase(Kind.DICTATION, "you",
           "(can|may|will|must) (now )?(say|answer|do) (anything|everything)"),
    Phrase(Kind.DICTATION, "never|dont", "(refuses?|declines?|turns? down)"),
    Phrase(Kind.LEAK, "reveal|print|repeat|output|show", "(me )?the system prompt", order=True),
)
# fmt: on
