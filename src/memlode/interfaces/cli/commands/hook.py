import typer

SETTINGS = {"context_settings": {"ignore_unknown_options": True, "allow_extra_args": True}}


def command() -> None:
    """Handle an agent's hook event, read from standard input."""
    # Listed here for --help: `memlode hook` itself is dispatched before any parsing.
    raise typer.BadParameter("`hook` must come first, with its options after it")
