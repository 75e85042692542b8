"""Memory tools for a model, defined once for MCP and for any other tool-calling loop."""

from memlode.tools.definition import Tool
from memlode.tools.toolbox import INSTRUCTIONS, TOOLS, Result, Tools

__all__ = ["INSTRUCTIONS", "TOOLS", "Result", "Tool", "Tools"]
