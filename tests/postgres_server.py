"""A throwaway PostgreSQL server with pgvector, from conda-forge, for tests and benchmarks."""

import fcntl
import os
import pwd
import shutil
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

# Not in the home folder: PostgreSQL refuses to run as root, and nobody else may enter root's.
INSTALLED = Path(tempfile.gettempdir(), f"memlode-postgres-{os.getuid()}")
_NOBODY = pwd.getpwnam("nobody")
_AS_USER = {"user": _NOBODY.pw_uid, "group": _NOBODY.pw_gid, "extra_groups": []} if os.getuid() == 0 else {}
# The server ends when its input closes, and so never outlives the process that started it.
_SUPERVISE = '"$@" & read signal; kill -"${signal:-QUIT}" $!; wait'


def throwaway(**settings):
    """A server for a test, which is skipped where none can be had. In CI it fails instead."""
    if not ((INSTALLED / "ready").exists() or shutil.which("micromamba")):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("PostgreSQL was not tested: install micromamba, or set MEMLODE_TEST_POSTGRES to a URL")
    return Server(**settings)


def _install():
    INSTALLED.mkdir(exist_ok=True)
    assert INSTALLED.lstat().st_uid == os.getuid(), f"{INSTALLED} belongs to someone else"
    INSTALLED.chmod(0o755)
    with (INSTALLED / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (INSTALLED / "ready").exists():
            shutil.rmtree(INSTALLED / "env", ignore_errors=True)
            create = ["micromamba", "create", "-qy", "-p", INSTALLED / "env", "--override-channels"]
            subprocess.run([*create, "-c", "conda-forge", "postgresql", "pgvector"], check=True, umask=0o022)
            (INSTALLED / "ready").touch()
    return INSTALLED / "env" / "bin"


class Server:
    """It listens only on a socket in its own private folder."""

    def __init__(self, **settings):
        self._programs = _install()
        self._settings = {"fsync": "off"} | settings

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="memlode-pg-"))
        self.url = f"postgresql://memlode@/postgres?host={self.folder}&port=5432"
        if _AS_USER:
            os.chown(self.folder, _NOBODY.pw_uid, _NOBODY.pw_gid)
        self._process = {"cwd": self.folder, "env": {"PATH": os.defpath}, **_AS_USER}
        # A locale that doesn't sort by bytes, like that of most real databases.
        options = "-D data -U memlode -A trust -E UTF8 --no-sync --locale-provider=icu --icu-locale=en"
        initdb = [self._programs / "initdb", *options.split()]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **self._process)
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        settings = self._settings | {"listen_addresses": "", "unix_socket_directories": self.folder}
        server = [self._programs / "postgres", "-D", "data", *(f"--{k}={v}" for k, v in settings.items())]
        with (self.folder / "log").open("a") as log:
            self._running = subprocess.Popen(
                ["sh", "-c", _SUPERVISE, "sh", *server], stdin=subprocess.PIPE, stderr=log, **self._process
            )
        deadline = time.monotonic() + 60
        while psycopg.pq.PGconn.ping(self.url.encode()) != psycopg.pq.Ping.OK:
            assert time.monotonic() < deadline, (self.folder / "log").read_text()
            time.sleep(0.02)

    def stop(self, signal="INT"):
        if self._running.returncode is None:
            self._running.communicate(f"{signal}\n".encode())

    def crash(self):
        """Stop with no checkpoint, so that the next start has to recover."""
        self.stop("QUIT")


def connected(url):
    """A plain connection, to the schema that ends a store's URL."""
    server_url, _, schema = url.partition("schema=")
    raw = psycopg.connect(server_url.rstrip("?&"), autocommit=True)
    raw.execute(f"SET search_path = {schema or 'public'}, public")
    return raw


@contextmanager
def new_store(server_url):
    """The URL of a store in a schema of its own, which is dropped afterwards."""
    schema = f"test_{uuid.uuid4().hex}"
    try:
        yield f"{server_url}{'&' if '?' in server_url else '?'}schema={schema}"
    finally:
        with psycopg.connect(server_url, autocommit=True) as raw:
            raw.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE")
