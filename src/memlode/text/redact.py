"""Replace recognisable credentials with a marker, and leave hashes, prose and code alone.

A pattern is compiled and run only when the text holds one of its hints, so ordinary text meets none.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

_compiled: Callable[[str], re.Pattern[str]] = cache(re.compile)

# A token starts a word, or follows an escape as in JSON ("\n") or a URL ("%3D").
_START = r"(?a)(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"

# Kind, hints (any one), pattern. A pattern takes its token to the end, so that no tail is left behind.
_TOKENS = (
    ("memlode-key", "mem_", r"mem_[\w-]{40,}"),
    ("github-token", "ghp_ gho_ ghu_ ghs_ ghr_", r"gh[pousr]_[A-Za-z0-9]{20,}"),
    ("github-token", "github_pat_", r"github_pat_\w{22,}"),
    ("gitlab-token", "glpat- gldt- glrt- glptt-", r"gl(?:pat|dt|rt|ptt)-[\w-]{20,}(?:\.\w\w\.\w{9,})?"),
    ("aws-key-id", "AKIA ASIA", r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    ("anthropic-key", "sk-ant-", r"sk-ant-[\w-]{20,}"),
    ("openai-key", "sk-", r"sk-(?:(?:proj|svcacct|admin|or-v1)-[\w-]{20,}|[A-Za-z0-9]{20}[\w-]*)"),
    ("slack-token", "xox xapp-", r"(?:xox[abeoprs]|xapp)-\d[A-Za-z0-9-]{9,}"),
    ("slack-webhook", "hooks.slack", r"(?:https?://)?hooks\.slack\.com/[a-z]{1,12}/[A-Z][\w/]{20,}"),
    ("discord-webhook", "/api/webhooks/", r"(?:https?://)?discord(?:app)?\.com/api/webhooks/\d+/[\w-]{30,}"),
    ("stripe-key", "k_live_ k_test_ whsec_", r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    ("google-key", "AIza GOCSPX- ya29.", r"AIza[\w-]{30,}|GOCSPX-[\w-]{24,}|ya29\.[\w-]{20}[\w.-]*[\w-]"),
    ("huggingface-token", "hf_", r"hf_[A-Za-z0-9]{30,}"),
    ("npm-token", "npm_", r"npm_[A-Za-z0-9]{30,}"),
    ("pypi-token", "pypi-Ag", r"pypi-Ag[\w-]{30,}"),
    ("sendgrid-key", "SG.", r"SG\.[\w-]{16,32}\.[\w-]{30,}"),
    ("groq-key", "gsk_", r"gsk_[A-Za-z0-9]{40,}"),
    ("xai-key", "xai-", r"xai-[A-Za-z0-9]{40,}"),
    ("perplexity-key", "pplx-", r"pplx-[A-Za-z0-9]{40,}"),
    ("replicate-token", "r8_", r"r8_[A-Za-z0-9]{35,}"),
    ("digitalocean-token", "_v1_", r"do[opr]_v1_[A-Za-z0-9]{60,}"),
    ("docker-token", "dckr_", r"dckr_[po]at_[\w-]{20,}"),
    ("shopify-token", "shp", r"shp(?:at|ca|pa|ss)_[A-Za-z0-9]{32,}"),
    ("linear-key", "lin_api_", r"lin_api_[A-Za-z0-9]{32,}"),
    ("notion-token", "ntn_", r"ntn_[A-Za-z0-9]{40,}"),
    ("atlassian-token", "ATATT3", r"ATATT3[\w=-]{40,}"),
    ("supabase-key", "sbp_ sb_secret_", r"sbp_[A-Za-z0-9]{40,}|sb_secret_[\w-]{20,}"),
    ("vault-token", "hvs. hvb.", r"hv[sb]\.[\w-]{24,}"),
    ("age-key", "AGE-SECRET", r"AGE-SECRET-KEY-1[A-Za-z0-9]{50,}"),
    ("telegram-token", ":AA", r"(?:bot)?\d{8,12}:AA[\w-]{30,}"),
    ("jwt", "eyJ", r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*(?:\.[\w-]{8,})*"),
)
# Every token has 16 such bytes in a row, and almost no word does.
_TOKEN_BYTES = bytes(120 if b < 128 and (chr(b).isalnum() or chr(b) in "_-/") else 32 for b in range(256))
_TOKEN_RUN = b"x" * 16

# A key may be quoted, commented out, escaped, folded on to one line or cut off before its last line.
_GAP = r"(?:[\s>#\"',+]|\\+[nr])"
_PRIVATE_KEY = (
    r"-{4,5} ?BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
    rf"(?:{_GAP}*+(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{0,100}}+){{0,4}}+"
    rf"(?:(?:{_GAP}|[A-Za-z0-9/=]|\\/){{16,}}+-{{4,5}} ?END [A-Z0-9 ]{{0,48}}-{{4,5}}"
    rf"|(?:{_GAP}*+[A-Za-z0-9+/=]{{16,}}+)++(?:\s[A-Za-z0-9+/=]{{1,15}}\Z)?)"
)

_PASSWORD = r"pass(?:word|wd|phrase|code)|(?<=[_.-])pass|pwd|密码"
_KEY = (
    r"(?:api|access|secret|private|auth|app|account|master|signing|encryption|subscription)[_ -]?key"
    r"|secret_key_base|secret|token"
)
_QUOTED = r"(?P<quote>\\?[\"'`])(?P<quoted>(?:(?!(?P=quote))(?:\\.|.))*+)(?:(?P=quote)|(?m:$))"
# Unquoted, a value runs to a space or to the next field of a query or connection string.
_BARE = r"(?P<bare>(?:(?![,;&][\w-]{1,40}[=:]|\\[nr\"]|</)[!#-&(-_a-~]|[\xa1-\u052f])++)"
_VALUE = rf"(?:[bru]?{_QUOTED}|[“‘]?{_BARE})"
# What joins a name to its value: `name = value`, "the name for X is value" or `--name value`.
_LINK = (
    r"(?:(?:\\?[\"']\]?|\*\*)?(?:: ?str(?= ?=))?(?P<sign>[ \t]{0,40}(?::=|=>|[:=：])(?:\*\* )?[ \t]{0,40})"
    r"|(?: (?:for|to|of|on)(?: [\w.@'-]{1,40}){1,4}?)? (?:is|was|to)(?: now| still)?:? |[是为] ?"
    r"|(?:(?<=--password)|(?<=--token)|(?<=--api-key)) )"
)
_AHEAD = r"(?:\W{0,44}[:=：是为]| (?:is|was|to|for|of|on) )"
_KEY_AHEAD = rf"key(?:_base)?{_AHEAD}|secret{_AHEAD}|token{_AHEAD}|--(?:token|api-key) "
_PASSWORD_AHEAD = r"pass(?:word|wd|phrase|code|\W{0,44}[:=])|pwd|密码"

_PLACEHOLDER = (
    r"(?i)\$[{(]|\{\{|^\$[a-z_]+\d?$|^\$(?-i:[A-Z_][A-Z0-9_]*)$|^\$env:|^[<\[{(]|\{\w*\}|^%.*[%s]$|^[\W_x]*$"
    r"|x{4}|\*{3}|\.{3}|…|(?<![a-z])(?:your|example|placeholder|redacted|dummy|change[_-]?me|todo)(?![a-z])"
    r"|^(?:[~.]{0,2}/[a-z_./-]+\d?$|[a-z]{2,9}://|arn:|env:)"
)
_CODE = r"^[*&@!-]?[A-Za-z_][\w.:>?-]*+[(\[<]|^[A-Za-z_]\w*+(?:(?:\.|::|->)[A-Za-z_]\w*+)+$"
_NOT_A_PASSWORD = (
    r"(?i)(?:none|null|nil|true|false|undefined|str|string|bytes|text|varchar|required|optional|empty"
    r"|hidden|unknown|missing|invalid|incorrect|expired|hashed|encrypted|reset|changed|same|value)$"
    r"|(?:my|the|new|old|user|db)?[_ -]?(?:pass(?:word|wd|phrase)?|pwd|secret|token|(?:api[_ -]?)?key)\d?$"
    r"|(?:sha|aes|rsa|md|base|utf|argon|pbkdf|oauth|ed|[hr]s)-?\d+[a-z-]*$|\d{1,4}\+?-[a-z-]+$"
)


def redact(text: str) -> tuple[str, tuple[str, ...]]:
    """The text with each credential replaced by "[REDACTED:kind]", and the distinct kinds found.

    The number of lines stays the same, and redacting the result again changes nothing.
    """
    kinds: list[str] = []
    if "PRIVATE KEY" in text:
        text = _replace(text, "private-key", _PRIVATE_KEY, re.Match.span, kinds)
    if _TOKEN_RUN in text.encode("ascii", "replace").translate(_TOKEN_BYTES):
        for kind, hints, pattern in _TOKENS:
            if any(hint in text for hint in hints.split()):
                text = _replace(text, kind, f"{_START}(?:{pattern})", _token, kinds)
    lower = text.lower()
    if present := {hint for hint in _CONTEXT_HINTS if hint in lower}:
        for names, ahead, kind, pattern, locate in _CONTEXTS:
            if not present.isdisjoint(names) and _compiled(ahead).search(lower):
                text = _replace(text, kind, pattern, locate, kinds)
        if not present.isdisjoint(("cookie", "curl ")):
            text = _without_cookies(text, kinds)
    return text, tuple(dict.fromkeys(kinds))


def redact_value(value: Any) -> tuple[Any, tuple[str, ...]]:
    """`redact` through JSON-like data, keys included. A key such as "password" gives its value away too."""
    kinds: list[str] = []
    return _walk(value, None, kinds), tuple(dict.fromkeys(kinds))


def _walk(value: Any, key: object, kinds: list[str]) -> Any:
    if isinstance(value, str):
        text, found = redact(value)
        kinds += found
        if _holds_cookies(key):
            text = _replace(text, "cookie", _COOKIE, _cookie, kinds)
        if isinstance(key, str) and (kind := _kind_under(key, text)):
            kinds.append(kind)
            return _marker(kind, text)
        return text
    if isinstance(value, dict):
        return _walk_dict(_walk_jar(value, kinds) if _holds_cookies(key) else value, kinds)
    if isinstance(value, list):
        return [_walk(item, key, kinds) for item in value]
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)([_walk(item, key, kinds) for item in value])
    return value


def _walk_dict(data: dict[Any, Any], kinds: list[str]) -> dict[Any, Any]:
    result = {}
    clashes = 1
    for key, item in data.items():
        name = redacted = _walk(key, None, kinds)
        while name is not key and name != key and (name in result or name in data):
            clashes += 1
            name = f"{redacted} ({clashes})"
        result[name] = _walk(item, key, kinds)
    return result


def _walk_jar(jar: dict[Any, Any], kinds: list[str]) -> dict[Any, Any]:
    secret = [name for name, value in jar.items() if isinstance(value, str) and _is_cookie(str(name), value)]
    kinds += ["cookie"] * bool(secret)
    return jar | {name: _marker("cookie", jar[name]) for name in secret}


def _holds_cookies(key: object) -> bool:
    return isinstance(key, str) and key.lower().endswith(("cookie", "cookies"))


def _kind_under(key: str, text: str) -> str | None:
    """The kind of credential that `text` is, going by the key that it is stored under."""
    if _holds_cookies(key):
        return "cookie" if _is_lone_cookie(text) else None
    if key.lower().endswith("authorization"):
        header = _compiled(_AUTHORIZATION).match(f"authorization: {text}")
        return "authorization" if header and _header(header) else None
    name = _compiled(rf"(?i)(?:(?P<password>{_PASSWORD})|{_KEY})s?$").search(f"_{key[-40:]}")
    if name and (_is_password(text) if name["password"] else _is_key(text)):
        return "password" if name["password"] else "secret"
    return None


_Span = tuple[int, int] | None


def _replace(
    text: str, kind: str, pattern: str, locate: Callable[[re.Match[str]], _Span], kinds: list[str]
) -> str:
    """Replace the span that `locate` picks from each match, if it picks one."""
    search = _compiled(pattern).search
    parts: list[str] = []
    copied = position = 0
    while match := search(text, position):
        if span := locate(match):
            parts += text[copied : span[0]], _marker(kind, text[span[0] : span[1]])
            copied = position = span[1]
        else:
            # A harmless value may hold the next name. Going back only a little keeps the time linear.
            position = max(match.start() + 1, match.end() - 64)
    if parts:
        kinds.append(kind)
    return "".join(parts) + text[copied:]


def _marker(kind: str, secret: str) -> str:
    line_breaks = _compiled(r"[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+").sub(" ", secret)
    # The space stays between a lone CR and a LF, which would otherwise fuse into one break.
    return f"[REDACTED:{kind}]" + line_breaks.replace("\r \n", "\r\t\n").replace(" ", "")


def _has(pattern: str, value: str) -> bool:
    return _compiled(pattern).search(value[:256]) is not None


def _is_literal(value: str) -> bool:
    """Is this a value itself, and not a stand-in for one or a word about one?"""
    return not (_has(_PLACEHOLDER, value) or _compiled(_NOT_A_PASSWORD).match(value[:256]))


def _is_password(value: str) -> bool:
    label = _has(
        r"^[A-Z][a-z]+ [a-z]|(?i:pass(?:word|phrase))\b(?: |:)| (?i:password)|^[A-Z]+(?:_[A-Z]+)+$", value
    )
    return len(value) >= 4 and not label and _is_literal(value)


def _is_key(value: str) -> bool:
    """Names such as "token" have everyday meanings, so their values must look generated."""
    generated = _has(r"[A-Za-z][_-]?\d|\d[_-]?[A-Za-z]|^[A-Za-z]{24,}$|^\d{12,}$", value)
    return len(value) >= 8 and generated and not _has(r"\s", value) and _is_literal(value)


def _token(match: re.Match[str]) -> _Span:
    # Neither "ghp_xxxx…" nor "mem_a_long_name_in_snake_case".
    return (
        None
        if _has(r"^[a-z]+(?:[_-][a-z]{1,14}\d{0,2}){4,}$|[_-](?:x{16,}|X{16,})$", match[0])
        else match.span()
    )


def _value(match: re.Match[str]) -> tuple[str, _Span]:
    """The value that follows a name, without its quotes or the punctuation around it."""
    if match["quote"]:
        return match["quoted"], match.span("quoted")
    value = match["bare"].rstrip(".,;:)]}")
    return value, (match.start("bare"), match.start("bare") + len(value))


def _is_code(match: re.Match[str], value: str) -> bool:
    if match["quote"]:  # in `ask("Password: ", x)` the quote ends a string
        return _has(r"^(?:, |\)|\s|$)", value)
    return value.startswith("=") or _has(_CODE, value)


def _key(match: re.Match[str]) -> _Span:
    value, span = _value(match)
    variable = not match["quote"] and _has(r"^_*[a-z]+\d{0,2}(?:_[a-z]+\d{0,2})+$", value)
    return span if _is_key(value) and not variable and not _is_code(match, value) else None


def _password(match: re.Match[str]) -> _Span:
    value, span = _value(match)
    if not _is_password(value) or _is_code(match, value):
        return None
    if match["quote"]:
        return span
    if _has(r"^\w+_[a-z]+\d?$", value) and not _has(r"\d.", value):
        return None  # a variable
    if _has(r"\d|\w[!@#$%^&*]+\w|[a-z][@#$%^&]", value):
        return span
    # A bare word is prose or a variable, except as in PASSWORD=word or at the end of a line of YAML.
    ends_line = match.string[match.end() : match.end() + 1] in ("", "\n", "\r")
    setting = match["sign"] == "=" or (match["sign"] == ": " and ends_line)
    return span if setting and len(value) >= 6 and value == match["bare"] else None


def _literal(match: re.Match[str]) -> _Span:
    return match.span(1) if _is_literal(match[1]) and not _has(r"^\d+[?#]", match[1]) else None


def _header(match: re.Match[str]) -> _Span:
    call = match.string.startswith(("(", "["), match.end())
    return match.span("value") if _is_encoded(match["value"]) and not call else None


def _is_encoded(value: str) -> bool:
    """A key, or base64 that happens to have no digit."""
    return _is_key(value) or (
        _has(r"^(?=\S{8,}$).*[a-z][A-Z].*(?:[a-z][A-Z]|=)", value) and _is_literal(value)
    )


def _without_cookies(text: str, kinds: list[str]) -> str:
    """Each cookie of a header is judged alone, so that its name, and "theme=dark" beside it, stay."""

    def emptied(jar: re.Match[str]) -> str:
        pattern = _COOKIE if jar["header"] else _COOKIE_FIELD
        held = jar["header"] or jar["fields"]
        return jar[0].removesuffix(held) + _replace(held, "cookie", pattern, _cookie, kinds)

    return _compiled(_JAR).sub(emptied, text)


def _cookie(match: re.Match[str]) -> _Span:
    value = match["value"].rstrip(".,)]}")
    start = match.start("value")
    return (start, start + len(value)) if _is_cookie(match["name"], value) else None


def _is_cookie(name: str, value: str) -> bool:
    if _has(_COOKIE_ATTRIBUTE, name):
        return False
    signs_in = _has(_SIGN_IN, name) and _has(r"^\S{6,}$", value) and _is_literal(value)
    return signs_in or (_is_encoded(value) and _has(_RANDOM, value))


def _lone_cookie(match: re.Match[str]) -> _Span:
    return _key(match) if _is_lone_cookie(_value(match)[0]) else None


def _is_lone_cookie(value: str) -> bool:
    """With no "name=" before it, only a long value tells a cookie from a biscuit."""
    generated = len(value) >= 16 and _is_key(value) and _has(_RANDOM, value)
    return generated and not _has(rf"^{_COOKIE_NAME}=[^=]", value)


_CREDENTIAL = r"(?P<value>[\w~+/=-]++(?:[.:][\w~+/=-]++)*+)"
_AUTHORIZATION = (
    r"(?ai)authorization(?:\\?[\"']\]?)? ?[:=,] {0,4}\\?[\"']?"
    rf"(?:(?:bearer|basic|token|bot|api-?key) )?+{_CREDENTIAL}"
)
_AWS_SECRET = r"(?i)secret[_ -]?(?:access[_ -]?)?key\W{1,8}(?:is )?([A-Za-z0-9/+]{40})(?![\w/+=])"
_USERINFO = r"://[^\s:/?#\"']{0,128}+:([^\s/\"<>]{1,256})@(?=[\w\[])"
_CURL_USER = r" (?:-u|--user) [\"']?[\w.@-]{1,64}:(?!\d+(?!\S))([^\s\"']++)"
_IN_COMMAND = r"[^\n|;&]{0,200}?"
_OPTION_VALUE = r"[\"']?([^\s\"';]++)"
_MYSQL = rf"\b(?:mysql\w{{0,8}}|mariadb)(?={_IN_COMMAND} (?:-[uh]|--user)){_IN_COMMAND} -p{_OPTION_VALUE}"
_LOGIN = rf"\b(?:sshpass|docker login{_IN_COMMAND}) -p ?{_OPTION_VALUE}"

_COOKIE_NAME = r"[\w.$%!#*+|~-]{1,128}+"
_COOKIE_VALUE = r"(?:\\?\")?(?P<value>(?:[^\s;,\"'`\\<]|\\[/u0-3])++)"
_COOKIE = rf"(?:^|[;,] {{0,4}}(?:\\?[\"'])?)(?P<name>{_COOKIE_NAME})={_COOKIE_VALUE}"
_COOKIE_FIELD = (
    rf"[{{,]\s*+\\?[\"']?(?P<name>{_COOKIE_NAME})\\?[\"']?: ?\\?[\"'](?P<value>[^\s\"'\\]++)(?=\\?[\"'])"
)
_COOKIE_ATTRIBUTE = r"(?i)^(?:name|path|domain|url|expires|max-?age|same-?site|priority)$"
# A long unbroken run, letters and digits or cases that keep alternating, or a UUID. Not "oatmeal-2024".
_RANDOM = (
    r"[A-Za-z\d]{16}|\d[A-Za-z]{1,8}\d{1,8}[A-Za-z]|[A-Za-z]\d{1,8}[A-Za-z]{1,8}\d"
    r"|[a-z][A-Z].{0,20}[a-z][A-Z]|[\da-f]{8}-[\da-f]{4}-"
)
_SIGN_IN = r"(?i)sess(?:ion)?(?:[_-]?id)?$|sid$|auth$|token$|jwt$|remember|[cx]srf"
_BEFORE_COOKIES = (
    r"cookies?(?:\\?[\"']\]?|\*\*|`)?(?:, ?\"value\")?"
    r"(?:[ \t]{0,8}(?::=|=>|[:=])|(?<=[\"']),| is\b:?)(?:\*\*)?[ \t]{0,40}(?:\[\s{0,40})?"
    rf"|--cookie |\bcurl(?: {_IN_COMMAND})? -b "
)
# A header runs to the end of its line, sentence or string, and on through a list of strings.
_COOKIE_HEADER = (
    rf"(?={_COOKIE_NAME}=)(?:=\\?\"[^\s\";]++\"|=\{{[^\s;]*+|\\[/u]"
    rf"|\\?[\"'], ?\\?[\"'](?={_COOKIE_NAME}=)|(?!\. )[^\n\r\"'`\\])++"
)
_COOKIE_FIELDS = r"\{(?:\[REDACTED:[\w-]++\]|\},\s*+\{|[^\]}]){1,8000}+"
_JAR = (
    rf"(?i)(?:{_BEFORE_COOKIES})"
    rf"(?:(?:[bf]?\\?[\"'`])?(?P<header>{_COOKIE_HEADER})|(?P<fields>{_COOKIE_FIELDS}))"
)
_COOKIE_NAMES = "cookie jsessionid phpsessid connect.sid asp.net_sessionid"
_LONE_COOKIE = rf"(?i)(?:{_COOKIE_NAMES.replace(' ', '|')}){_LINK}{_VALUE}"
_COOKIE_FILE = (
    rf"\t(?:TRUE|FALSE)\t\d{{1,20}}\t(?P<name>{_COOKIE_NAME})\t(?P<value>\S++)"  # as curl keeps them
)

# Credentials that only their surroundings give away: hints, a quick pattern that the lower-cased text must
# also hold, the kind, the full pattern, and the function that picks the credential from a match.
_CONTEXTS: tuple[tuple[tuple[str, ...], str, str, str, Callable[[re.Match[str]], _Span]], ...] = (
    (("://",), "@", "password", _USERINFO, _literal),
    (("curl ",), " -u| --user", "password", _CURL_USER, _literal),
    (("mysql", "mariadb"), " -p", "password", _MYSQL, _literal),
    (("sshpass", "docker login"), " -p", "password", _LOGIN, _literal),
    (("authorization",), r"authorization\W{2}|n[:=]", "authorization", _AUTHORIZATION, _header),
    (("bearer ",), r"bearer \S{16}", "authorization", rf"(?ai)bearer (?=\S{{16}}){_CREDENTIAL}", _header),
    (("secret",), r"secret[_ -]?(?:access|key)", "aws-secret", _AWS_SECRET, lambda match: match.span(1)),
    (("key", "secret", "token"), _KEY_AHEAD, "secret", rf"(?i)(?:{_KEY}){_LINK}{_VALUE}", _key),
    (("pass", "pwd", "密码"), _PASSWORD_AHEAD, "password", rf"(?i)(?:{_PASSWORD}){_LINK}{_VALUE}", _password),
    (tuple(_COOKIE_NAMES.split()), rf"(?:cookie|id){_AHEAD}", "cookie", _LONE_COOKIE, _lone_cookie),
    (("e\t",), r"e\t\d", "cookie", _COOKIE_FILE, _cookie),
)
_CONTEXT_HINTS = tuple(hint for hints, *_ in _CONTEXTS for hint in hints)
