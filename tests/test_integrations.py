"""What holds with no framework installed."""

import pytest
from adapters import example
from stores import run


def test_the_plain_tools_example_recalls_across_sessions(capsys):
    example("tool_loop")["main"]()
    found = capsys.readouterr().out.partition("search:")[2]
    assert "key deploys" in found
    assert "user: Jenkins is gone" in found


@pytest.mark.parametrize(
    ("extra", "package"),
    [("langgraph", "langgraph"), ("openai-agents", "agents"), ("anthropic", "anthropic")],
)
def test_a_missing_framework_names_its_extra(extra, package):
    script = """
sys.modules[arguments[1]] = None
try:
    __import__("memlode.integrations." + arguments[0].replace("-", "_"))
except ModuleNotFoundError as error:
    print(error)
"""
    assert f"pip install 'memlode[{extra}]'" in run(script, extra, package)
