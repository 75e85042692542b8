"""The choices that an import takes."""

from typing import Literal, TypedDict, get_args

from memlode.model import values
from memlode.model.errors import InvalidInput
from memlode.model.records import Progress

Format = Literal[
    "memlode",
    "claude-code",
    "codex",
    "chatgpt",
    "mcp",
    "mem0",
    "messages",
    "json",
    "jsonl",
    "csv",
    "markdown",
]
DateOrder = Literal["dmy", "mdy"]
Users = Literal["keep", "merge"]
ImportScope = Literal["global", "workspace"]

_CHOICES = {"format": Format, "date_order": DateOrder, "users": Users, "scope": ImportScope}


class ImportOptions(TypedDict, total=False):
    """Keywords of `import_path`. docs/import-export.md describes them."""

    format: Format | None
    workspace: str | None
    scope: ImportScope | None
    users: Users | None
    from_user: str | None
    date_order: DateOrder | None
    dry_run: bool
    progress: Progress | None


def check(options: ImportOptions) -> None:
    for name, value in options.items():
        values.choice("option", name, ImportOptions.__annotations__)
        if value is not None and name in _CHOICES:
            values.choice(name.replace("_", " "), value, get_args(_CHOICES[name]))
        elif value is not None and name in ("workspace", "from_user"):
            values.name(name, value)
    if options.get("workspace") and options.get("scope") == "global":
        raise InvalidInput("give a workspace or the global scope, not both")
