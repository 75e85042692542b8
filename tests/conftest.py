import os
import subprocess
import sys
from pathlib import Path

import postgres_server
import pytest
from hypothesis import settings

import memlode

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

# Named before any test moves the home folder, so that the model is downloaded only once.
os.environ.setdefault(
    "HF_HOME", str(Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "huggingface"))
)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty home folder, so that no test reads or writes the developer's own settings or store."""
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("MEMLODE_", "XDG_", "CLAUDE_")) and not name.startswith("MEMLODE_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("TZ", "UTC")
    return folder


@pytest.fixture(scope="session")
def server_url():
    """A PostgreSQL server: the one in MEMLODE_TEST_POSTGRES, or else a throwaway one."""
    if given := os.environ.get("MEMLODE_TEST_POSTGRES"):
        yield given
    else:
        with postgres_server.throwaway() as server:
            yield server.url


@pytest.fixture
def postgres_url(server_url):
    """Where a new store can be made, for what concerns only PostgreSQL."""
    with postgres_server.new_store(server_url) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    """Where a new store can be made, on each kind of database."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return str(tmp_path / "store.db")


@pytest.fixture
def path(tmp_path):
    """Where a new store can be made, for what concerns only SQLite."""
    return tmp_path / "store.db"


@pytest.fixture(scope="session")
def model():
    """The real default model, loaded once."""
    return memlode.OnnxEmbedder()


@pytest.fixture
def mem(url):
    """A store that searches by keywords only."""
    with memlode.open(url, workspace="shop", embedder=None) as opened:
        yield opened


@pytest.fixture
def hybrid(url, model):
    """A store with the real model."""
    with memlode.open(url, workspace="shop", embedder=model) as opened:
        yield opened


@pytest.fixture
def command(tmp_path):
    """Runs `memlode` as a process. It must succeed, unless `check=False`."""

    def run(*arguments, input="", check=True, cwd=tmp_path, env=None):
        done = subprocess.run(
            [sys.executable, "-m", "memlode", *map(str, arguments)],
            input=input,
            capture_output=True,
            text=isinstance(input, str),
            cwd=cwd,
            env=os.environ | {name: str(value) for name, value in (env or {}).items()},
            timeout=120,
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    return run
