"""`memlode setup HOST`: registering the MCP server and the hooks in a host's own config files."""

from memlode.interfaces.setup.files import Change, apply
from memlode.interfaces.setup.launch import carried_variables
from memlode.interfaces.setup.planning import plan
from memlode.interfaces.setup.targets import TARGETS, Target, find_target

__all__ = ["TARGETS", "Change", "Target", "apply", "carried_variables", "find_target", "plan"]
