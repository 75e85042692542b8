"""Starting points for the well-known documents. A prompt block leaves one out until it is edited."""

_HEADINGS_AND_HINTS = {
    "AGENTS.md": ("Working instructions", "How to work: what to do first, what to ask about, what to avoid."),
    "SOUL.md": ("Values and tone", "What the agent cares about, and how it speaks."),
    "USER.md": ("The user", "Name, time zone, work and preferences. Never shown to a shared audience."),
    "IDENTITY.md": ("The agent", "Its name, its role and its manner."),
    "MEMORY.md": ("Memory", "Lasting facts and decisions, with their dates and reasons."),
    "HEARTBEAT.md": ("Heartbeat", "Checks to run unprompted, one to a line. With none, no run starts."),
}
HINTS = {path: f"<!-- {hint} -->" for path, (_, hint) in _HEADINGS_AND_HINTS.items()}
TEMPLATES = {path: f"# {heading}\n\n{HINTS[path]}\n" for path, (heading, _) in _HEADINGS_AND_HINTS.items()}
