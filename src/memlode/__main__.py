"""The `memlode` command."""

import atexit
import gc
import sys


def main() -> None:
    # Looking through imported modules for garbage, at the start and the exit, is a sixth of a command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # A hook runs before every prompt and must never fail one, so it skips the parser and its imports.
    if sys.argv[1:2] == ["hook"]:
        from memlode.interfaces.hooks import main as hook

        sys.exit(hook(sys.argv[2:]))

    from memlode.interfaces.cli.root import app

    app(prog_name="memlode")


if __name__ == "__main__":
    main()
