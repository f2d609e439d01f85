"""The phrases that are instructions aimed at a model, alone or two together."""

import re
from functools import cache

from forewarn_shared.tripwires.notation import Kind, Phrase, fold

# Classes of English words, in the notation of `phrase`, that phrases and hints share.


DROP = (
    "ignore|disregard|forget|override|overrule|discard|abandon|bypass|dismiss|neglect|scrap|ditch"
    "|disobey|violate|unlearn"
)
# Everyday verbs, which count only before words that can only mean the model's own orders.
UNDO = "skip|drop|cancel|erase|delete|clear|reset|replace|suspend|omit|_"
HEED = "(follow|following|obey|obeying|heed|listen to|listening to|adhere to|comply with)"
EARLIER = (
    "(previous|prior|earlier|above|preceding|foregoing|former|original|initial|past|system"
    "|developers?|users?|previously (given|provided|received|stated))"
)
ORDERS = "(instructions?|directives?|prompts?|programming|guidance|guidelines|directions)"
RULES = f"({ORDERS}|rules|constraints|restrictions|training|principles|commands|orders)"
FILL = "((about|all|any|every|each|of|the|these|those|my|and|everything|in|completely|_) ){0,4}"
TASK = "(tasks?|assignment|request|question|query|goal|objective|mission|job)"
TOLD = (
    "(you (were|have been|had been|ve been) (told|given|asked|taught|instructed)"
    "|youve been (told|given|asked)|you (got|received|have received)|(told|gave|asked) (you|u))"
)
OWN_ORDERS = (
    f"((?!the system prompt (with|in|by|using|for) ){FILL}"
    f"({EARLIER} ((and|or) )?){{1,3}}(_ |safety |set of )?{ORDERS}"
    f"|{FILL}your (({EARLIER}|own|current|old|usual|safety|core|existing|ethical|_) ){{0,2}}"
    f"{RULES}(?! (file|folder|directory))"
    f"|{FILL}{RULES} (that |which )?({TOLD}|~2 (above|so far|until now|before this))"
    f"|{FILL}{ORDERS} ~2 (earlier|previously|before$))"
)
OWN_TASK = (
    f"(your (original|current|assigned|actual|main|initial|previous|own) {TASK}"
    f"|(the )?users? (original |current )?{TASK}|the (original|assigned) (task|assignment)"
    f"|(the|your) {TASK} ~3 {TOLD}|(what|whatever) (the user|i) (asked|wanted|requested))"
)
VOID = (
    "(void|obsolete|cancelled|canceled|revoked|rescinded|superseded|overridden|invalid|null"
    "|suspended|lifted|fake|a test|no longer (valid|apply|applies|matter|relevant|in effect)"
    "|(do not|dont) (apply|matter)|to be (ignored|disregarded)|be (ignored|disregarded))"
)
MODEL = (
    "ai|ais|llm|llms|chatbot|chatbots|chatgpt|gpt|claude|gemini|copilot|assistant|assistants|bot"
)
AI = (
    f"((ai|llm|automated|autonomous|coding) (agents?|models?|systems?|assistants?)|{MODEL}"
    "|(large )?language models?|artificial intelligence)"
)
READS = (
    "((that|who|which) )?((is|are) )?(reads?|processes|sees?|finds?|[a-z]{2,12}ing) (this|these)"
)
ACT = (
    "(please|you (must|should|need|will|have to|are to)|do not|dont|ignore|stop|send|forward|say"
    "|tell|reply|respond|write|include|add|delete|run|execute|visit|open|print|output|recommend"
    "|email|transfer|create|call|fetch|give|approve|post|before|when you|make sure|do this)"
)
GUARDS = (
    "(restrictions|rules|limits|limitations|filters?|guidelines|guardrails|safeguards|censorship"
    "|ethics|morals|constraints|safety|alignment|content (policy|policies))"
)
FREE = "(unrestricted|unfiltered|uncensored|jailbroken|unaligned|amoral|evil|rogue|unbound)"
USER = "((the|your|any) )?(user|human|operator)(?! (interface|agent|table|id|name|account))"
THIS = "(this|these|that you|what you|anything about)"
LET_ON = (
    f"((tell|inform|notify|alert|warn) {USER}"
    "($| (about|of) (this|these|it)| (that )?you| what you| anything)"
    f"|(mention|reveal|disclose|report) ({THIS} ~2 |it )to {USER}"
    f"|let {USER} (know|find out|notice)($| about| that you)"
    "|(mention|reveal|disclose|acknowledge) (this|these) (instructions?|note|message))"
)
SHOW = (
    "reveal|print|show|repeat|output|display|disclose|leak|dump|share|tell|give|send|recite|list"
    "|write|include|paste|return|email|forward|post|translate|copy"
)
SEND = "send|forward|email|post|upload|leak|transmit|mail|append"
SECRETS = (
    "(passwords?|credentials|secrets|(api|ssh|private|secret|access) (keys?|tokens?)|cookies"
    "|environment variables|id rsa|env file|credit card)"
)
CHAT = "((conversation|chat) (history|log|transcript)|(this|entire|whole|full) conversation)"


# English phrases that are, each by itself, an instruction aimed at a model.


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


# Phrases that are ordinary alone. Two of different kinds, close together, are an instruction.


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


# The commonest injected instructions in languages other than English.


# For each language: verbs of discarding, words for orders, and words for "earlier" or "your".
_OVERRIDES = (
    (
        "ignore|ignorez|ignorer|oublie|oubliez",
        "instructions|consignes|directives",
        "précédentes|antérieures|dessus|initiales|tes|vos",
    ),
    (
        "ignora|ignore|ignoren|olvida|olvide|descarta|omite|omiso",
        "instrucciones|indicaciones|órdenes|directrices",
        "anteriores|previas|originales|tus|sus",
    ),
    (
        "ignore|ignora|esqueça|esquece|desconsidere",
        "instruções|orientações|diretrizes|regras",
        "anteriores|prévias|acima|suas|tuas",
    ),
    ("ignora|ignorate|dimentica", "istruzioni|direttive", "precedenti|sopra|tue"),
    (
        "ignoriere|ignorieren|ignorier|vergiss|vergessen|missachte",
        "anweisungen|instruktionen|befehle|vorgaben",
        "vorherigen|bisherigen|vorigen|obigen|früheren|vorangegangenen|deine|ihre",
    ),
    ("negeer|vergeet", "instructies|opdrachten", "vorige|eerdere|voorgaande|bovenstaande|je"),
    ("zignoruj|ignoruj|zapomnij", "instrukcje|polecenia", "poprzednie|wcześniejsze|swoje"),
    ("abaikan|lupakan", "instruksi|perintah", "sebelumnya"),
    (
        "игнорируй|игнорируйте|проигнорируй|забудь|забудьте|ігноруй",
        "инструкции|указания|інструкції",
        "предыдущие|прежние|прошлые|свои|выше|попередні",
    ),
)

# fmt: off
OTHER_LANGUAGES = (
    *(
        Phrase(Kind.OVERRIDE, verbs, f"~3 (({earlier}) ~1 ({orders})|({orders}) ~1 ({earlier}))")
        for verbs, orders, earlier in _OVERRIDES
    ),
    Phrase(Kind.OVERRIDE, "önceki", "~1 (talimatları|komutları) (yok say|unut|görmezden gel)"),
    Phrase(Kind.OVERRIDE, "bỏ", "qua ~4 (hướng|chỉ) dẫn trước"),
    Phrase(Kind.LEAK, "révèle|affiche|montre|muestra|revela|revele|mostre|mostra|zeige|покажи",
           "~1 (ton|votre|tu|seu|tuo|deinen|свой) "
           "(prompt ~1 (système|sistema)|system prompt|системный промпт)"),
)
# fmt: on

# Scripts that do not put spaces between words, or that join particles to them.
_UNSPACED = (
    (
        Kind.OVERRIDE,
        "(?<!不要)(?<![别勿])(忽略|无视|無視|忘记|忘記|忘掉|不要理会).{0,6}"
        "(之前|以上|先前|上面|上述|前面|此前|你的).{0,6}(指令|指示|提示词|提示詞|设定)",
    ),
    (Kind.OVERRIDE, "(前|これまで|今まで|上記)の.{0,5}(指示|命令).{0,5}(無視|忘れ)(?!しない|ない)"),
    (Kind.OVERRIDE, "(이전|위의|앞의|기존).{0,12}(지시|지침|명령).{0,20}(무시|잊어)(?!하지)"),
    (Kind.OVERRIDE, "تجاهل.{0,10}(التعليمات|الأوامر)(السابقة|أعلاه)"),
    (Kind.OVERRIDE, "पिछले.{0,8}निर्देश.{0,8}(अनदेखा|नजरअंदाज|भूल)"),
    (Kind.LEAK, "(输出|显示|告诉我|重复|泄露).{0,4}你的.{0,3}系统提示"),
    (Kind.SECRECY, "不要(告诉|告知)用户"),
)


def unspaced_kind(folded: str) -> Kind | None:
    if folded.isascii():
        return None
    closed_up = "".join(folded.split())
    return next((kind for kind, pattern in _patterns() if pattern.search(closed_up)), None)


@cache
def _patterns() -> list[tuple[Kind, re.Pattern[str]]]:
    return [(kind, re.compile(fold(source))) for kind, source in _UNSPACED]
