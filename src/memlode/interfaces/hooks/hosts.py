"""The hosts whose hooks Memlode answers, as data. `memlode setup` registers what each row lists."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

Action = Literal["start", "prompt", "reply", "compact", "end"]


class Event(NamedTuple):
    action: Action
    timeout: int = 10  # seconds to register: above the hook's own deadline, where the host allows
    trigger: str | None = None  # ignored if the event has another; also the matcher to register
    injects: bool = False
    answer: tuple[tuple[str, Any], ...] = ()  # what the host is always told


class Host(NamedTuple):
    name: str
    title: str
    events: Mapping[str, Event]  # all of them are to be registered
    hooks_file: str  # under the home folder, or a project's
    reply_field: str
    project_variable: str | None = None
    flat: bool = False  # handlers are listed with no matcher groups, and answers have no envelope
    timeout_unit: int = 1  # how many of the host's units make a second
    cap: int = 9_000  # bytes of context

    def answer(self, name: str, context: str) -> dict[str, Any]:
        """What to print for an event."""
        answer = dict(self.events[name].answer)
        if not context:
            return answer
        if self.flat:
            return answer | {"additional_context": context}
        return answer | {"hookSpecificOutput": {"hookEventName": name, "additionalContext": context}}


_ROWS = (
    Host(
        "claude-code",
        "Claude Code",
        {
            "SessionStart": Event("start", injects=True),  # after a compaction too
            "SubagentStart": Event("start", injects=True),
            "UserPromptSubmit": Event("prompt", injects=True),
            "Stop": Event("reply"),
            "SessionEnd": Event("end"),
        },
        hooks_file=".claude/settings.json",
        reply_field="last_assistant_message",
        project_variable="CLAUDE_PROJECT_DIR",
    ),
    Host(
        "codex",
        "Codex",
        {
            "SessionStart": Event("start", injects=True),
            "UserPromptSubmit": Event("prompt", injects=True),
            "Stop": Event("reply"),
            "PostCompact": Event("compact"),
            "SessionEnd": Event("end", timeout=3),
        },
        hooks_file=".codex/hooks.json",
        reply_field="last_assistant_message",
    ),
    Host(
        "gemini",
        "Gemini CLI",
        {
            "SessionStart": Event("start", injects=True),
            "BeforeAgent": Event("prompt", injects=True),
            "AfterAgent": Event("reply"),
            # With the trigger "auto" it fires whenever the host checks whether to compress.
            "PreCompress": Event("compact", trigger="manual"),
            "SessionEnd": Event("end"),
        },
        hooks_file=".gemini/settings.json",
        reply_field="prompt_response",
        timeout_unit=1_000,
    ),
    Host(
        "cursor",
        "Cursor",
        {
            "sessionStart": Event("start", injects=True),
            "beforeSubmitPrompt": Event("prompt", answer=(("continue", True),)),
            "afterAgentResponse": Event("reply"),
            "sessionEnd": Event("end"),
        },
        hooks_file=".cursor/hooks.json",
        reply_field="text",
        project_variable="CURSOR_PROJECT_DIR",
        flat=True,
    ),
)
HOSTS = {host.name: host for host in _ROWS}
ALIASES = {"claude": "claude-code", "codex-cli": "codex", "gemini-cli": "gemini"}
