"""Running the command line in this process, which is much quicker than starting one."""

import json

from typer.testing import CliRunner

from memlode.interfaces.cli.root import app


def run(*arguments, input=None, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), input=input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def data(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def contents(*arguments):
    return [each["content"] for each in data(*arguments)]


def error(*arguments, status=1, **options):
    """The one line that a refused command prints."""
    result = run(*arguments, status=status, **options)
    assert result.stdout == ""
    [line] = result.stderr.splitlines()
    return line
