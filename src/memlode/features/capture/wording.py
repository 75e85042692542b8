"""What a message's wording says about it: a machine sent it, it says nothing, or it is meant to last."""

import re
from functools import cache

LONGEST_STATEMENT = 300  # characters

_LONGEST_NOISE = 200
_AUTOMATED_SESSION = re.compile(r"(?:^|:)(?:cron|heartbeat|schedule|automation):")
_AUTOMATED = re.compile(
    r"""\W{0,4}(?-i:HEARTBEAT_OK|NO_REPLY|HEALTH_CHECK)\W*$
      | \[(?:cron|heartbeat|scheduled?|automation|automated|system)\b[^\]\n]{0,200}\]
      | system:\ \[ | (?:heartbeat|cron)(?:\ (?:poll|check|tick|job|run))?\s*(?::|\W*$)
      | read\ HEARTBEAT\.md\b | <task-notification>""",
    re.IGNORECASE | re.VERBOSE,
)
_ASKS_FOR_THE_TOKEN = re.compile(r"\b(?i:reply|respond|answer)\b[^.?\n]{0,40}HEARTBEAT_OK")
_COMMAND = re.compile(r"/[a-z][\w:-]*")
_WORD = re.compile(r"[^\W_]+")
_PLEASANTRY = """
    ok okay k kk yes yeah yep yup y no nope n sure fine right alright thanks thank thx ty cheers please pls
    hi hello hey there bye goodbye morning evening great good nice cool perfect awesome excellent lgtm wow oh
    ah hmm lol haha sorry welcome got it that this is s sounds looks makes sense works worked done continue
    proceed go on ahead keep going do try again retry next stop wait ping pong understood noted acknowledged
    certainly absolutely of course will i ll m you re your me let know if need anything else can how help
    happy glad to with today a lot so very much all and for the now problem worries any other questions
    好 好的 谢谢 谢谢你 继续 是的 收到 はい ありがとう ありがとうございます 了解
    danke merci gracias oui ja sí спасибо да
"""
_PLEASANTRIES = frozenset(_PLEASANTRY.split())

# The rest are compiled on first use, which most long messages never come to. "~" stands for spaces.
_LEAD_IN = r"(?:(?:ok|okay|also|and|but|so|no|oh|hey|btw|by~the~way|fyi|actually|please|just)[,:.!]?~)*"
_REQUEST = r"""
    (?:remember|keep~in~mind|bear~in~mind|don't~forget)
        (?:~that\b|~this:|[:,]|~(?:i|we|my|our|the|to~always|to~never)\b)
  | from~now~on | going~forward | for~future~reference | in~(?:the~)?future,"""
_HABIT = r"""
    (?:always|never)~(?!(?:mind|seen|heard|been|the|\w+[^e\W]ed|\w+[^su\W]s|\w{3,}ing)\b) | don't~ever
  | (?:i|we)~(?:(?:really|strongly|generally|much)~)?prefer\b
  | (?:i|we)~(?:always|never|usually|only)~(?:use|want|write|run|deploy|commit|work|keep|push|merge)\b
  | (?:i|we)(?:'ve|~have)?~(?:decided|agreed|chose|chosen|settled~on|standardi[sz]ed~on)\b
  | we(?:'re|~are)~going~with | we~(?:don't~|do~not~)?use\b
  | (?:decision|convention|rule|preference):
  | (?:my|our)~(?:name|time~?zone|preference|convention|policy|rule)~is\b
  | (?:my|our)~(?:preferred|favou?rite)(?:~\w+){1,3}~is\b"""
# A request to remember counts in a later sentence too, unless a colon has introduced someone else's words.
_STANDING = rf"(?ix) {_LEAD_IN}(?:{_REQUEST}|{_HABIT}) | [^:]*?[.!]~{_LEAD_IN}(?:{_REQUEST})"
_NOT_STANDING = r"""(?ix)
    \[(?:REDACTED|Pasted|…)
  | \b(?:for~now|right~now|today|tonight|this~time|this~once|for~this~(?:one|task))\b
  | \b(?:(?:this|that|the~(?:first|second|last|other))~(?:one|option)|option~\w)\b
  | \b(?:do|prefer)~(?:that|this)\W*(?:again|$)"""
_QUOTED = r"""“[^”]*”|"[^"]*"|«[^»]*»|`[^`]*`|(?<!\w)['‘].*?'(?!\w)"""


def is_automated(text: str) -> bool:
    """A heartbeat poll, a scheduled job's prompt, or a token that answers one."""
    return bool(
        _AUTOMATED.match(text.lstrip()) or ("HEARTBEAT_OK" in text and _ASKS_FOR_THE_TOKEN.search(text))
    )


def is_automated_session(key: str | None) -> bool:
    return bool(key and _AUTOMATED_SESSION.search(key))


def is_noise(text: str) -> bool:
    """A greeting, an acknowledgement or a bare slash command."""
    if len(text) > _LONGEST_NOISE:
        return not _WORD.search(text)
    return bool(_COMMAND.fullmatch(text)) or all(
        word[0].lower() in _PLEASANTRIES for word in _WORD.finditer(text)
    )


def is_standing(text: str) -> bool:
    """One short line that states a preference or decision, or asks to be remembered.

    A miss is still kept as a turn, but a false hit would open every later session: so doubt means no.
    """
    if len(text) > LONGEST_STATEMENT or any(sign in text for sign in ("?", "？", "\n", "</")):
        return False
    own_words = re.sub(_QUOTED, "…", text.replace("’", "'"))
    return bool(_compiled(_STANDING).match(own_words)) and not _compiled(_NOT_STANDING).search(text)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace("~", r"\s+"))
