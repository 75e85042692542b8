"""Options that mean the same in every command that has them."""

from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Don't ask first.")]
All = Annotated[
    bool, typer.Option("--all", help="See all of your memories: of every workspace, session and agent.")
]
