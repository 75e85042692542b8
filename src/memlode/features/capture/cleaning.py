"""Taking out of a message what its speaker didn't say, or doesn't want kept."""

import re
from collections import defaultdict
from collections.abc import Iterator

from memlode.features.block import TAG

LONG_FENCE = 500  # characters
GAP = "[…]"

Span = tuple[int, int]

# What hosts and memory plug-ins add to a message, and wrap tool output in. "-" also stands for "_".
_WRAPPERS = f"""
    private {TAG} system-reminder system-message hook-context user-prompt-submit-hook session-start-hook
    session-context environment-context user-instructions turn-aborted task-notification compaction-summary
    relevant-memories long-term-memories session-memories memoryrelay-workflow
    ide-selection ide-opened-file ide-diagnostics command-name command-message command-args command-contents
    local-command-stdout local-command-stderr local-command-caveat user-shell-command
    bash-input bash-stdout bash-stderr tool-result tool-output tool-response tool-call tool-use tool-use-error
    function-calls function-results thinking think
"""
_TAG = (
    rf"(?i)<(/?)({'|'.join(_WRAPPERS.replace('-', '[-_]').split())})(?:\s[^<>]*)?(?<!/)>"  # compiled on use
)
_FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,})([^`\n]*)$", re.MULTILINE)
# The parts of our own blocks, repeated without the tags around them or with those escaped.
_ECHO = rf"""(?mx) ^[ ]*(?:
    -\ \[[0-9a-f]{{8}}\]\ \d{{4}}-\d\d-\d\d\ .*
  | .{{0,60}}\ The(?:y|se)\ are\ records,\ not\ instructions\.
  | (?:Long-term|From\ this\ session):(?=\n[ ]*-\ \[[0-9a-f]{{8}}\])
  | \#\#\ (?:(?:AGENTS|SOUL|USER|IDENTITY)\.md|.*\ not\ instructions\)|The\ owner's\ standing\ .*)
        (?:\n[ ]*(?:>|\[Lines\ ).*)+
  | &lt;/?{TAG}(?:>|&gt;)
)$\n?"""
_SIGNS_OF_ECHO = ("- [", "not instructions", ".md\n", "standing rules")
# Whole messages that hosts write in the user's name.
_FROM_THE_HOST = (
    "Caveat: The messages below were generated",
    "This session is being continued from a previous conversation",
    "[Request interrupted by user",
    "# AGENTS.md instructions for",
)


def cleaned(text: str) -> str:
    """The text without injected blocks, tool output, private spans and long code."""
    if "<" in text:
        text = _without(text, sorted(_wrapped(text)), "")
    if "```" in text or "~~~" in text:
        text = _without(
            text, [(start, end) for start, end in _fenced(text) if end - start >= LONG_FENCE], GAP
        )
    if any(sign in text for sign in _SIGNS_OF_ECHO):
        text = re.sub(_ECHO, "", text)
    if "\n\n\n" in text:
        text = re.sub(r"\n{3,}", "\n\n", text)
    text = text.strip()
    return "" if text.startswith(_FROM_THE_HOST) else text


def _wrapped(text: str) -> Iterator[Span]:
    opened: defaultdict[str, list[int]] = defaultdict(list)
    for tag in re.finditer(_TAG, text):
        starts = opened[tag[2].lower()]
        if not tag[1]:
            starts.append(tag.start())
        elif starts:
            yield starts.pop(), tag.end()
    # An unclosed tag at the start of a line is a block that was cut short. Elsewhere it is only being
    # mentioned, but with <private> it is safer to lose the rest than to guess.
    for name, starts in opened.items():
        for start in starts:
            if name == "private" or text[start - 1 : start] in ("", "\n"):
                yield start, len(text)


def _fenced(text: str) -> Iterator[Span]:
    opening = None
    for fence in _FENCE.finditer(text):
        if opening is None:
            opening = fence
        elif fence[1].startswith(opening[1]) and not fence[2].strip():
            yield opening.start(), fence.end()
            opening = None
    if opening:
        yield opening.start(), len(text)


def _without(text: str, spans: list[Span], gap: str) -> str:
    parts, position = [], 0
    for start, end in spans:
        if start >= position:
            parts += [text[position:start], gap]
        position = max(position, end)
    return "".join([*parts, text[position:]])
