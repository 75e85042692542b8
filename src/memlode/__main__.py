"""The `memlode` command."""

import sys


def main() -> None:
    # A hook runs before every prompt and must never fail one, so it skips the parser and its imports.
    if sys.argv[1:2] == ["hook"]:
        from memlode.interfaces.hooks import main as hook

        sys.exit(hook(sys.argv[2:]))

    from memlode.interfaces.cli.root import app

    app(prog_name="memlode")


if __name__ == "__main__":
    main()
