"""Why a hit ranked where it did and scored what it did, in plain words."""

from collections import defaultdict
from typing import NamedTuple

from memlode.features.recall import RELEVANT
from memlode.model.records import Hit

# For each signal: what it says when it lifts a hit, and if it can, when it lowers one.
PHRASES: dict[str, tuple[str, ...]] = {
    "words": ("Has your words",),
    "nearby words": ("Your words are in the turns around it",),
    "meaning": ("Close in meaning",),
    "session": ("Its conversation is on the subject",),
    "date": ("From the time that you named",),
    "speaker": ("By or about the person that you asked about",),
    "says when": ("Says when something happened",),
    "particulars": ("Gives names, numbers or times",),
    "opens session": ("Early in its conversation",),
    "note": ("Kept on purpose, not just said",),
    "importance": ("Marked important", "Marked unimportant"),
    "tier": ("In the hot tier", "In the cold tier"),
    "freshness": ("Recent",),
    "currency": ("Fits the time asked about better than a similar one", "A similar one fits the time better"),
}
_OF_THE_QUERY = ("words", "nearby words", "meaning", "session", "date")
_NOTICEABLE = 0.02
_CLOSENESS = ((0.6, "very close"), (0.4, "close"), (0.2, "loosely related"), (-2.0, "not close"))


class Explained(NamedTuple):
    strength: str
    gist: list[str]  # the main reasons that concern the query
    reasons: list[tuple[str, float]]  # each with the points that it gave, most first
    points: float
    evidence: str


def explained(hit: Hit) -> Explained:
    points: defaultdict[str, float] = defaultdict(float)
    for name, value in hit.signals.items():
        phrases = PHRASES.get(name := _felt_as(name, hit), (name.capitalize(),))
        points[phrases[-1 if value < 0 else 0]] += value
    reasons = sorted(
        (each for each in points.items() if abs(each[1]) >= _NOTICEABLE), key=lambda each: -each[1]
    )
    strength = "Strong" if hit.score >= RELEVANT else "Possible" if hit.score >= 0.15 else "Weak"
    of_the_query = {PHRASES[name][0] for name in _OF_THE_QUERY}
    gist = [phrase for phrase, _ in reasons if phrase in of_the_query] or [phrase for phrase, _ in reasons]
    return Explained(strength, gist[:2], reasons, sum(hit.signals.values()), _evidence(hit))


def _felt_as(signal: str, hit: Hit) -> str:
    if signal == "session" and hit.memory.kind != "turn":
        signal = "meaning"  # a note is a session of its own
    if signal == "meaning" and "cosine" not in hit.evidence:
        signal = "words"  # with no vector, meaning is guessed from the words
    return signal


def _evidence(hit: Hit) -> str:
    coverage, cosine = hit.evidence.get("coverage", 0), hit.evidence.get("cosine")
    words = "It has none of your words"
    if coverage:
        words = f"It has {coverage:.0%} of your words, counting rare ones for more"
    if cosine is None:
        return f"{words}. Its meaning was not compared."
    closeness = next(phrase for least, phrase in _CLOSENESS if cosine >= least)
    return f"{words}, and it is {closeness} in meaning (similarity {cosine:.2f})."
