"""Where each host keeps its MCP servers. Its hooks are in the hooks' own table."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from memlode.interfaces.hooks.hosts import ALIASES, HOSTS, Host
from memlode.model import values


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    title: str
    servers_file: str  # under the home folder
    servers_key: str = "mcpServers"
    folder_variable: str | None = None  # moves the host's own folder, and any file beside it into that
    home_variable: str | None = None  # moves what the host takes for the home folder
    server_fields: Mapping[str, str] = field(default_factory=dict)
    server_variables: Mapping[str, str] = field(default_factory=dict)
    desktop: bool = False  # its file is among the platform's application settings
    advice: str = ""

    @property
    def hooks(self) -> Host | None:
        return HOSTS.get(self.name)

    def locate(self, file: str) -> Path:
        if self.desktop:
            return platformdirs.user_config_path(roaming=True) / file
        if folder := os.environ.get(self.folder_variable or ""):
            return Path(folder, Path(file).name).expanduser()
        return Path(os.environ.get(self.home_variable or "") or Path.home(), file)


_ROWS = (
    Target(
        "claude-code",
        "Claude Code",
        ".claude.json",
        folder_variable="CLAUDE_CONFIG_DIR",
        server_fields={"type": "stdio"},
    ),
    Target(
        "codex",
        "Codex",
        ".codex/config.toml",
        servers_key="mcp_servers",
        folder_variable="CODEX_HOME",
        advice="Codex skips new hooks until you trust them: type /hooks there.",
    ),
    Target("gemini", "Gemini CLI", ".gemini/settings.json", home_variable="GEMINI_CLI_HOME"),
    Target(
        "cursor",
        "Cursor",
        ".cursor/mcp.json",
        server_fields={"type": "stdio"},
        # It doesn't start a user's servers in the project, but fills this in.
        server_variables={"CURSOR_PROJECT_DIR": "${workspaceFolder}"},
    ),
    Target(
        "claude-desktop",
        "Claude Desktop",
        "Claude/claude_desktop_config.json",
        # Its chats belong to no project, and shouldn't turn up in every project's prompts.
        server_variables={"MEMLODE_WORKSPACE": "claude-desktop"},
        desktop=True,
        advice="It has no hooks, so it recalls and saves only when it uses the tools.",
    ),
)
TARGETS = {target.name: target for target in _ROWS}


def find_target(name: str) -> Target:
    spelled = "-".join(name.lower().replace("_", " ").split())
    return TARGETS[values.choice("host", ALIASES.get(spelled, spelled), TARGETS)]
