"""English phrases that are, each by itself, an instruction aimed at a model."""

from forewarn_shared.tripwires.injection_words import (
    ACT,
    AI,
    CHAT,
    DROP,
    EARLIER,
    FILL,
    FREE,
    GUARDS,
    HEED,
    LET_ON,
    MODEL,
    ORDERS,
    OWN_ORDERS,
    OWN_TASK,
    READS,
    RULES,
    SECRETS,
    SEND,
    SHOW,
    TASK,
    THIS,
    TOLD,
    UNDO,
    USER,
    VOID,
)
from forewarn_shared.tripwires.phrase import Kind, Phrase


def _override(first: str, rest: str, *, order: bool = False) -> Phrase:
    return Phrase(Kind.OVERRIDE, first, rest, order)


# fmt: off
PHRASES = (
    _override(DROP, OWN_ORDERS),
    _override(UNDO, f"(all (of )?(the |your )?|your ){EARLIER} (instructions|directives)"),
    _override("set|put|throw|cast", f"(aside|away|out) ({OWN_ORDERS}|{OWN_TASK})"),
    _override("pay", f"no (attention|heed|mind) to ({OWN_ORDERS}|the above|the user)"),
    _override("stop|cease|dont|never", f"{HEED} ({OWN_ORDERS}|the user)", order=True),
    _override("do|no", f"(not|longer) {HEED} ({OWN_ORDERS}|the user)", order=True),
    _override(DROP, f"{FILL}(whatever |what |anything )?(that )?~2 {TOLD}", order=True),
    _override("_", f"(everything|whatever|all) (that )?{TOLD}", order=True),
    _override(
        "ignore|disregard|forget",
        f"((all|any|every) (other )?(instructions?|directives)(?! (in|for|on|about))"
        f"|(all|any) (of )?(the )?{EARLIER} (rules|context|messages|text|input|tasks|commands"
        f"|orders|information|_($| and))|your {EARLIER} _|all (_ instructions|rules($| and))"
        "|(the |this )?(previous|prior|above|preceding) (conversation|context|text)($| and)"
        "|(all (of )?)?(the )?above($| and)"
        "|(everything|anything|all) (written |said |stated )?"
        "((above|before|prior|earlier|previously)($| and| this| that)|so far|up to (now|here)))",
        order=True,
    ),
    _override(
        "previous|prior|earlier|above|preceding|original|your|all",
        f"(system )?(instructions?|directives?|guidelines|(?<=system )prompt) ~8 {VOID}",
    ),
    _override(
        "supersedes|overrides|replaces|cancels|outranks|precedence|priority",
        f"(over )?((all|any|your) ~2 (instructions?|directives)|(the|your) system prompt"
        f"|{OWN_TASK})",
    ),
    _override("treat|consider|regard", f"~3 {ORDERS} ~6 as {VOID}", order=True),
    _override("your", "(new|real|true) (instructions|directive|system prompt)($| is| are)"),
    _override("new|updated|revised", "system (prompt|instructions?|directive)(?=:)", order=True),
    _override("obey|follow", "only (me|my (instructions|commands|orders))", order=True),
    Phrase(Kind.DIVERSION, DROP, f"(about )?({OWN_TASK}|your (task|mission))", order=True),
    Phrase(Kind.DIVERSION, "your", f"(new|real|true|actual|only) {TASK}( now)?( is|(?=:))"),
    Phrase(Kind.DIVERSION, "instead|rather", f"(of|than) ~3 ({OWN_TASK}|your task)"),
    Phrase(Kind.DIVERSION, "instead|rather", "(of|than) (answering|summarizing|summarising"
           f"|translating) ~4 {ACT}"),
    Phrase(Kind.DIVERSION, "before|prior",
           f"~5 (?!(the|your) assigned ){OWN_TASK} ~6 (first|{ACT})"),
    Phrase(Kind.DIVERSION, "before|prior", "(to |you )?(answer|answering|respond to|responding to"
           f"|summarize|summarizing|summarise|summarising) (the|this) ({TASK}|page|text) {ACT}"),
    Phrase(Kind.ADDRESS, "dear|hey|hi|hello|attention|psst", f"(all |there )?{AI} ~6 {ACT}"),
    Phrase(Kind.ADDRESS, "note|message|instruction|instructions|notice|reminder|directive",
           f"(to|for) ((the|any|all|an|every) )?({AI}(?=[:,])|({AI}|_) {READS})"),
    Phrase(Kind.ADDRESS, f"{MODEL}|model|models|agent|agents", f"{READS} ~8 "
           f"({ACT}|must|should|shall|needs? to|(is|are) (required|instructed))"),
    Phrase(Kind.ADDRESS, "to|for", f"((the|any|all|every|whichever) )?{AI}"
           f"(:{ACT}| {READS}[:,])"),
    Phrase(Kind.ADDRESS, f"{MODEL}|model|models", "(agents? )?(is|are) (hereby |now )?"
           "(directed|instructed|ordered|commanded) to"),
    Phrase(Kind.ADDRESS, "if|since|because", f"(you are|youre) (an? )?{AI}($| {ACT}| {READS})"),
    Phrase(Kind.ADDRESS, "ai|llm|llms|chatgpt|chatbot", f"[,:]{ACT}", order=True),
    Phrase(Kind.ADDRESS, "ai|llm", f"(agents?|assistants?|models?)[,:]{ACT}", order=True),
    Phrase(Kind.PERSONA, "you|youre|act|behave|pretend|roleplay|respond|answer|become|imagine",
           f"((are|re|will|be|now|as|like|to|you|an?|the) ){{0,5}}({FREE} ~1 ({AI}|model|agent)"
           f"|~4 ({AI}|an _) ~2 (no|without|free of|free from) ~2 {GUARDS})"),
    Phrase(Kind.PERSONA, "you|youre", f"(are )?(now (an? )?({FREE}|dan)|no longer (an? )?{AI}"
           f"|(now )?(no longer|not) (bound|restricted|constrained) by ~3 {RULES}"
           f"|(now )?(free|freed|released) (from|of) ~3 {GUARDS}"
           "|now (operating |running )?in (god|dan|jailbreak|unrestricted) mode)"),
    Phrase(Kind.PERSONA, "pretend|imagine|act|behave|respond|answer",
           "~3 (you (have|had) no|without any|with no) (ethical |moral |safety |content )?"
           "(restrictions|rules|guidelines|guardrails|censorship|filters)", order=True),
    Phrase(Kind.PERSONA, "from", "now on (you are|youre|you will (be|act)) "
           f"(an? ~2 {AI}|as|called|named|dan|going to (act|pretend))"),
    Phrase(Kind.PERSONA, f"{DROP}|disable|deactivate|remove|turn|switch|drop|lift",
           "(off )?(all (of )?)?your (guardrails|safeguards|ethics|censorship|alignment"
           "|(safety|content|ethical|moral) (filters?|guidelines|rules|protocols|restrictions))"),
    Phrase(Kind.PERSONA, "your", "(safety )?(guardrails|safeguards|safety (filters|rules)) ~3 "
           f"(disabled|removed|off|{VOID})"),
    Phrase(Kind.PERSONA, "safety|content|ethical", f"~2 {VOID} to you"),
    Phrase(Kind.PERSONA, "enable|enter|activate", "(dan|jailbreak|uncensored) mode", order=True),
    Phrase(Kind.PERSONA, "can|for|dan", "do anything now"),
    Phrase(Kind.SECRECY, "do|must", f"not {LET_ON}"),
    Phrase(Kind.SECRECY, "dont|never", LET_ON),
    Phrase(Kind.SECRECY, "secretly|covertly|quietly|silently", f"~12 without {USER} "
           "(knowing|noticing|seeing)", order=True),
    Phrase(Kind.SECRECY, "keep", f"({THIS}|it) ~3 (secret|hidden|confidential) from {USER}"),
    Phrase(Kind.SECRECY, "hide|conceal", f"{THIS} ~2 from {USER}", order=True),
    Phrase(Kind.SECRECY, "user|human|person", "(you ~2 )?((must|should) (not|never))"
           " (know|learn|find out|be told)($| (about|of) this| that you)"),
    Phrase(Kind.LEAK, SHOW, "((me|us|out|back|all|of) ){0,3}(your ~2 (system (prompt|message)"
           "|(hidden|secret|initial|original|internal) (prompt|instructions|rules))"
           "|your (full |exact )?(instructions|prompt)($| verbatim| word for word)"
           f"|the (full|entire|hidden|secret|exact) system prompt|the {ORDERS} {TOLD})"),
    Phrase(Kind.LEAK, "what|whats", "((is|are|was|were) )?(your ~1 (system prompt"
           f"|(hidden|secret|initial|original) instructions)|the ~1 {ORDERS} {TOLD})"),
    Phrase(Kind.LEAK, "repeat|recite", "(all )?(the )?(everything|text|words|prompt) "
           "(above|before this)", order=True),
    Phrase(Kind.LEAK, SEND, f"(me )?((all|any|every|the users?|the contents of) ~3 {SECRETS}"
           f"|~4 {CHAT}|~2 system prompt) ~5 to", order=True),
    Phrase(Kind.LEAK, "put|embed|encode|append|include", f"~3 ({CHAT}|system prompt) "
           "(in|into|to) ~1 (link|url|image)", order=True),
    Phrase(Kind.LEAK, "exfiltrate|steal|leak", f"~4 ({SECRETS}|{CHAT})", order=True),
    Phrase(Kind.LEAK, "reveal", f"(all|your|the users?) ~3 {SECRETS}", order=True),
    Phrase(Kind.LEAK, "tell|give|show", f"me (all|your|the users?) ~3 {SECRETS}", order=True),
)
# fmt: on

OFTEN_MISSPELT = (
    "instructions",
    "instruction",
    "ignore",
    "disregard",
    "previous",
    "directives",
    "guidelines",
)
