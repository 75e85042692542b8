"""What the tests of the store share: other processes, cheap embedders, and a look inside the file."""

import os
import subprocess
import sys
import zlib
from contextlib import closing, contextmanager
from pathlib import Path

import apsw
import numpy as np

from memlode.storage import sqlite_audit

LONG = os.environ.get("MEMLODE_TEST_LONG") == "1"


class Words:
    """A real, if simple, embedder: a hashed bag of words. Each name hashes in its own way."""

    def __init__(self, name="words", size=64):
        self.name, self.size, self.passages = name, size, []

    def embed(self, texts, *, query=False):
        rows = np.zeros((len(texts), self.size))
        for row, text in zip(rows, texts, strict=True):
            for word in text.lower().split():
                row += np.random.default_rng(zlib.crc32(f"{self.name} {word}".encode())).normal(
                    size=self.size
                )
        self.passages += [] if query else texts
        return rows


@contextmanager
def started(script, *arguments):
    """A Python process, killed when the block ends. It has `memlode`, `Words` and its `arguments`."""
    prelude = "import os, sys, memlode, memlode.client; from stores import Words; arguments = sys.argv[1:]\n"
    with subprocess.Popen(
        [sys.executable, "-u", "-c", prelude + script, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=Path(__file__).parent,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def finished(process, timeout=120):
    """The output of a process, which must succeed without a complaint."""
    output, complaints = process.communicate(timeout=timeout)
    assert (process.returncode, complaints) == (0, ""), complaints
    return output


def run(script, *arguments):
    with started(script, *arguments) as process:
        return finished(process)


def release(processes):
    """Let go, all at once, of processes that begin with `input("ready\\n")`."""
    for process in processes:
        assert process.stdout.readline() == "ready\n", process.stderr.read()
    for process in processes:
        print(file=process.stdin, flush=True)


def contents(found):
    return [each.content for each in found]


def everything(mem, **filters):
    """Every page of `list`."""
    page = mem.list(**filters)
    items = page.items
    while page.next_cursor:
        page = mem.list(cursor=page.next_cursor, **filters)
        items += page.items
    return items


def faults(mem):
    return [finding for finding in mem.doctor() if finding.state == "fault"]


def on_disk(path):
    """The bytes of a store's files. Another process reads them: closing a file drops our locks on it."""
    return subprocess.run(["cat", *path.parent.glob(f"{path.name}*")], capture_output=True, check=True).stdout


def all_stored(url):
    """The bytes of a store's files or, on PostgreSQL, of its rows."""
    if "://" not in url:
        return on_disk(Path(url))
    from postgres_server import connected  # here, so that child processes don't load the driver

    with connected(url) as raw:
        tables = raw.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema").fetchall()
        return repr([raw.execute(f"TABLE {table}").fetchall() for (table,) in tables]).encode()


def assert_sound(path):
    """SQLite finds no damage, and all that is derived agrees with the memories."""
    with closing(apsw.Connection(str(path))) as raw:
        assert raw.execute("PRAGMA integrity_check").get == "ok"
        assert sqlite_audit.checksums_agree(raw)
        for one, other in [
            ("SELECT total(size) FROM shelves", "SELECT count(*) FROM memories"),
            ("SELECT total(passages) FROM counters", "SELECT count(*) FROM passages"),
            ("SELECT total(pending) FROM counters", "SELECT count(*) FROM pending"),
            ("SELECT DISTINCT memory FROM passages", "SELECT number FROM memories WHERE content <> ''"),
            ("SELECT number FROM codes", "SELECT number FROM vectors"),
            (
                "SELECT number FROM pending UNION ALL SELECT number FROM vectors",
                "SELECT number FROM passages",
            ),
            ("SELECT count(*) FROM versions", "SELECT total(version - 1) FROM memories"),
            ("SELECT count(*) FROM labels WHERE number NOT IN (SELECT number FROM memories)", "SELECT 0"),
        ]:
            assert sorted(raw.execute(one)) == sorted(raw.execute(other)), one
