"""What a message's wording says about it: a machine sent it, or it says nothing."""

import re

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
