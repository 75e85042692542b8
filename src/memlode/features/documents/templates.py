"""Starting points. Each holds only a heading and comments, so it costs a prompt nothing until it is filled in."""

TEMPLATES = {
    "AGENTS.md": "# Working instructions\n\n<!-- How to work: what to do first, what to ask about, what to avoid. -->\n",
    "SOUL.md": "# Values and tone\n\n<!-- What the agent cares about, and how it speaks. -->\n",
    "USER.md": "# The user\n\n<!-- Name, time zone, work and preferences. Never shown to a shared audience. -->\n",
    "IDENTITY.md": "# The agent\n\n<!-- Its name, its role and its manner. -->\n",
    "MEMORY.md": "# Memory\n\n<!-- Lasting facts and decisions, with their dates and reasons. -->\n",
    "HEARTBEAT.md": "# Heartbeat\n\n<!-- Checks to run unprompted, one to a line. With none, no run starts. -->\n",
}
