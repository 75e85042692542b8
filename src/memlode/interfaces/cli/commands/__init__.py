"""One module for each command, named as it is typed, with a trailing underscore if that is a keyword.

A module has either a function `command` or, for a group, a Typer `app`. Running a command imports only
its module, but `--help` imports them all: import what is heavy inside the function.
Beside `command`, `OPTIONS` may list sets of options for `options.add`, and `SETTINGS` keywords for Typer.
"""
