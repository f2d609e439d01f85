"""Places in a message that tell what stands there: the name of some code, a status, or data."""

import re
from http import HTTPStatus

# These read the text just before a token, so each ends with an anchor.
BEFORE_PACKAGE = re.compile(
    r"(?i:module(?: named)?|package|distribution found for|requirement|import name|crate"
    r"""|wheel for|line \d+, in):? ['"`‘]?\Z|^ *(?:import|from) \Z""",
    re.MULTILINE,
)
BEFORE_SCHEMA = re.compile(
    r"(?i:\b(?:column|table|relation|constraint|attribute|argument|parameter|variable|function|field"
    r"|property|option|command|database|reference to|type|type name|class)|Error: name)"
    r"""s?:? ['"`‘]?\Z"""
)
BEFORE_MESSAGE = re.compile(
    r"""(?i:(?:^|[\s{,"'])(?:error_?)?(?:message|msg|errors?|details?|reason|code|type|hint)"""
    r"""|error_description)["']? ?[:=] ?\[?\Z|(?:Error|Exception)\(\Z"""
)
BEFORE_STATUS = re.compile(
    r"(?i:exit(?:ed)?(?: with)?(?: code| status)?|(?:status|error|return)[ _]?code|status|errno"
    r"""|http(?:/[\d.]+)?|\berror(?!:)|signal|sqlstate|["']code)["']?[:=]? ?[(\[]?\Z"""
)
AFTER_CODE = re.compile(
    r"""\((?!s\)|\d{3,}\))|: (?:command )?not found"""
    r"""|['"] (?:object|is not recognized|is not defined)"""
)
# What follows these is somebody, even with a bracket or "is not recognized" after it.
BEFORE_PERSON = re.compile(
    r"(?i:\b(?:user(?:name)?|customer|client|account|member|patient|guest|owner|tenant|login"
    r"""|(?:failed|denied|locked|found) for|by)):? ['"`‘]?\Z"""
)
# No class, property or variable can have a hyphen in its name.
BEFORE_SYMBOL = re.compile(r"""(?i:\b(?:class|property|variable|function)):? ['"`‘]?\Z""")
BEFORE_PROGRAM = re.compile(r"(?:sh: (?:(?:line )?\d+: )?|^\s*at |['\"])\Z", re.MULTILINE)

_PHRASES = "|".join(status.phrase for status in HTTPStatus)
AFTER_STATUS = re.compile(rf":? \(?(?:{_PHRASES}|(?:Client|Server) Error)")
# Capitals in mid-sentence mean a name, except in these.
TITLED = frozenset(re.findall(r"\w+", _PHRASES)) | frozenset(
    re.findall(
        r"\w+",
        "Error Errno Exception Warning None True False Python Java Docker Git Linux Redis Results "
        "Invalid Failed Denied Access Permission Connection Client File Traceback Unknown Missing "
        "Limit Exceeded Rate Token Expired Refused Email User Id Name Key Value Type I E",
    )
)
# Quoted text is data unless it is one of these.
QUOTED_SYNTAX = re.compile(
    r"[a-z]|str|int|float|bool|list|dict|tuple|set|bytes|string|number|object|array|None(?:Type)?"
    r"|null|undefined|ascii|newline|done|then|fi|do|(?:where|on|order|having|from) clause"
    r"|field list|group statement"
    r"|<(?:stdin|string|module)>|\[REDACTED\]|(?:[a-z]+ )?--help|--?[a-z]|[\W_]*"
)

# Everything in the last group that took part is data, however ordinary its words.
DATA = re.compile(
    r"^[ ]*+(\|.*\||[^\t\n]++\t.*\t.*|[^\s,]++(?:,[^\s,][^,\n]*+){2,})$"
    r"|(?i:\b(?:(?:first|last|full|user|customer)[ _]?name|customer|passenger|patient|recipient"
    r"|address|city|subject|body|title|note|memo|comment|dob)"
    r"|(?:^|[{,(] ?)name) ?[:=] ?(?!['\"])([^\n;]++)"
    r"|(?:row contains |\)=)\((.*)\)"
    r"|\b(\d{1,5} (?:\w+ ){1,3}(?i:street|st|road|rd|avenue|ave|lane|boulevard|square|court))\b"
    r"|(?i:\b(?:mrs?|ms|dr|dear)\.? )(\w+)",
    re.MULTILINE,
)
