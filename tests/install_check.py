"""Installing as a user does, away from the checkout. `make install-check` runs this; `make test` doesn't."""

import json
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Unlike other tests these keep the home folder, where pip has its settings."""
    monkeypatch.setenv("MEMLODE_CONFIG", str(tmp_path / "config.toml"))
    monkeypatch.setenv("MEMLODE_DB", str(tmp_path / "store.db"))
    monkeypatch.delenv("PYTHONPATH", raising=False)


def run(*arguments, cwd):
    done = subprocess.run(arguments, cwd=cwd, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "build", "--outdir", folder / "dist", ROOT, cwd=folder)
    [built] = (folder / "dist").glob("*.whl")
    return built


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_a_clean_install_remembers_and_searches(source, tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    programs = tmp_path / "env" / "bin"
    run(programs / "pip", "install", "--no-compile", source(tmp_path), cwd=tmp_path)
    assert list((tmp_path / "env").glob("lib/*/site-packages/memlode/py.typed"))

    for text in ("My dog is called Biscuit", "Invoices are due on Fridays"):
        run(programs / "memlode", "remember", text, cwd=tmp_path)
    hits = json.loads(run(programs / "memlode", "search", "puppy", "--json", cwd=tmp_path))
    assert hits[0]["content"] == "My dog is called Biscuit"
    assert "remember" in run(programs / "memlode", "--help", cwd=tmp_path)
