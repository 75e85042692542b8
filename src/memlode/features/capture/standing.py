"""Whether a message is meant to last: a preference, a decision, or a request to remember.

A miss is still kept as a turn, but a false hit would open every later session: so doubt means no.
"""

import re
from functools import cache

LONGEST_STATEMENT = 300  # characters

# Every form below has one of these, so most prompts' hooks never compile the rest.
_CUE = r"remember|mind|forget|now|forward|future|ever|always|prefer|decision|convention|\b(?:i|we|my|our)\b"

# In the patterns, "~" stands for spaces.
# Verbs that give an order. Anything else after "always" or "never" is likelier a complaint.
_ORDERS = """
    add address allow annotate answer apply ask assume avoid back branch build bump call catch change check
    cite clean close comment commit confirm convert copy create declare default define delete deploy disable
    do document drop edit embed enable end escape explain export expose favor favour follow force format
    generate give go guess handle hard hardcode ignore import include indent install keep label leave let link
    lint list lock log look make mark mention merge mock modify move name open pass pin place prefer prefix
    print propose provide publish pull push put quote raise read rebase refer release rely remove rename reply
    respond return reuse review rewrite run save send set share ship show sign skip sort speak specify spell
    split squash start stay stick store suggest summarise summarize swallow switch tag talk target tell test
    touch treat trust try update upgrade use validate verify wait work wrap write
"""
_ORDER = rf"(?:{'|'.join(_ORDERS.split())})\b(?!~(?:into|out~of|around)\b)"
_LEAD_IN = r"""(?:(?:ok|okay|also|and|but|so|no|oh|hey|btw|by~the~way|fyi|actually|please|just
    |note|rule|important|in~general|in~this~(?:repo|project|codebase))[,:.!]?~)*"""
_A_NAME = r"(?!(?:the|your|it|its|that|what|too|plan|\w|\d\w*)\b)"  # and not something on the screen
_A_FACT = r"(?:i|we)\b|(?:my|our|the)~[^,]*\b(?:is|are|has|have|must|should|uses|needs|runs|lives)\b"

_REQUEST = rf"""
    remember(?:~this)?: | remember,?~(?:to~)?(?:always|never)\b
  | remember~that~
        (?!(?:time|bug|error|issue|problem|thing|function|file|test)~(?:in|from|with|the|we|you|i|when)\b)
  | (?:from~now~on|going~forward|in~(?:the~)?future)[,:]?~
        (?:{_ORDER}|(?:always|never|only|don't|please|no|all|every|i|we|you)\b(?!~(?:might|may|could)\b))
  | for~future~reference"""
_HABIT = rf"""
    (?:you~(?:should|must)~|make~sure~(?:to|you)~)?(?:always|never|don't~ever|do~not~ever)~{_ORDER}
  | (?:i|we)~(?:always|never|usually)~(?:use|write|run|deploy|release|commit|push|merge|rebase|squash)\b
        (?!~(?:into|out|it|that)\b)
  | (?:i|we)~always~want\b
  | (?:i|we)~(?:(?:really|strongly|generally|much|always)~)?prefer~(?:{_A_NAME}|that~you\b|it~when\b|an?~)
  | we~(?:don't~|do~not~|only~)?use~{_A_NAME}
  | (?:i|we)(?:'ve|~have)?~(?:decided|agreed)~
        (?:to~(?!\w+~it\b|delete|remove){_ORDER}|that\b|not~to\b|on~{_A_NAME})
  | we(?:(?:'ve|~have)?~(?:chose|chosen|settled~on|standardi[sz]ed~on)|(?:'re|~are)~going~with)~{_A_NAME}
  | (?:decision|convention|preference):~\S+~\S
  | (?:my|our)~(?:name|timezone|time~zone|preference|convention|policy|rule
        |(?:preferred|favou?rite)(?:~\w+){{1,3}})~is~(?!(?:not|(?-i:[a-z]+ing))\b)
  | remember,?~(?:{_A_FACT}) | (?:(?:keep|bear)~in~mind|don't~forget),?~(?:i|we|that)\b"""
# A request to remember counts in a later sentence too, unless a colon has introduced someone else's words.
_REQUESTED = rf"(?ix) (?:[^:]*?[.!]~)?{_LEAD_IN}(?:{_REQUEST})"
_HABITUAL = rf"(?ix) {_LEAD_IN}(?:{_HABIT})"

_PASSING = r"""(?ix)
    \[(?:REDACTED|Pasted|…)
  | \b(?:for~now|right~now|today|tonight|this~time|this~once|for~this~(?:one|task))\b
  | \b(?:(?:this|that|the~\w+)~(?:one|option)|option~\w)\b
  | \b(?:do|prefer)~(?:that|this)\W*(?:again|$)
  | (?:,~right|\b(?:don't|do|aren't|isn't)~(?:we|you))\W*$ | \bwhat~(?:about|do~you)\b"""
# What shows that a habit's words are only part of the task in hand. A request to remember outweighs it.
_ABOUT_THE_TASK = r"""(?ix)
    \b(?:here|above|earlier|yesterday|already|says|said|wrong|missing|broken|fails|failed|keeps|won't|that's)\b
  | \bis~failing\b
  | \b(?:this|these|those|your)~(?!(?:repo|repository|project|codebase|team|machine|changes|work|answers)\b)
  | (?:[,.;:]|\b(?:so|but))~(?:(?:so|and|now|please|can~you|could~you)~)*
        (?:fix|find|replace|upgrade|migrate|convert|revert|undo|delete|remove|add|update|change|implement
          |write|make|set~up|go~ahead|look|why|how|what|which|where)\b(?!.*\binstead\b)"""
_QUOTED = r"""“[^”]*”|"[^"]*"|«[^»]*»|`[^`]*`|(?<!\w)['‘].*?'(?!\w)"""


def is_standing(text: str) -> bool:
    """One short line, in the user's own words, that holds beyond the task in hand."""
    if len(text) > LONGEST_STATEMENT or any(sign in text for sign in ("?", "？", "\n", "</")):
        return False
    if not re.search(_CUE, text.lower()):
        return False
    words = re.sub(_QUOTED, "…", text.replace("’", "'"))
    lasting = _compiled(_REQUESTED).match(words) or (
        _compiled(_HABITUAL).match(words) and not _compiled(_ABOUT_THE_TASK).search(words)
    )
    return bool(lasting) and not _compiled(_PASSING).search(text)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace("~", r"\s+"))
