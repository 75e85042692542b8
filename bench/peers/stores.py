"""The stores that are measured. Each is built once, in the work folder, and used again by later runs."""

import os
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import corpus

from peers.process import Process

PEERS = ("lancedb", "chroma", "mem0", "mem0_bm25")
WARM_UP = 10  # searches


class Stores:
    """The kinds are notes, turns, a tenth as many notes, and tenfold as many, made of pairs."""

    def __init__(self, *, data, size, vectors, work, python, systems):
        texts, self.queries = corpus.read(data)
        self.texts = texts[:size]
        size = len(self.texts)
        self.sizes = {"notes": size, "turns": size, "tenth": size // 10, "tenfold": size * 10}
        self.work, self.systems = work, systems
        self._vectors, self._python = vectors, python

    def among(self, *systems):
        return [system for system in systems if system in self.systems]

    def contents(self, kind):
        """The texts and their vectors."""
        vectors, size = corpus.vectors(self.texts, self._vectors), self.sizes[kind]
        if kind == "tenfold":
            return corpus.pairs(self.texts, vectors, size)
        return self.texts[:size], vectors[:size]

    def folder(self, system, kind):
        """Where the store is, built if need be."""
        folder = self.work / f"{system}-{kind}-{self.sizes[kind]}"
        if not folder.exists():
            started, unfinished = time.perf_counter(), folder.with_suffix(".unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            texts, vectors = self.contents(kind)
            records = corpus.as_turns(texts) if kind == "turns" else corpus.as_notes(texts)
            unfinished.mkdir()
            with self.start(system, unfinished) as process:
                process.run("build", [(unfinished, records, vectors)])
            unfinished.rename(folder)
            os.sync()
            print(f"built {folder.name} in {time.perf_counter() - started:.0f} s", file=sys.stderr)
        for file in filter(Path.is_file, folder.rglob("*")):
            file.read_bytes()  # into the operating system's cache, for every system alike
        return folder

    def start(self, system, folder):
        return Process(self._python if system in PEERS else sys.executable, system, folder)

    @contextmanager
    def scratch(self):
        with tempfile.TemporaryDirectory(dir=self.work) as folder:  # on the same disk as the stores
            yield Path(folder)

    @contextmanager
    def running(self, kind, *systems, copies=False):
        """A warm process for each system. What will be written to needs `copies`."""
        folders = {system: self.folder(system, kind) for system in self.among(*systems)}
        with self.scratch() as scratch, ExitStack() as stack:
            if copies:
                folders = {name: shutil.copytree(folder, scratch / name) for name, folder in folders.items()}
                os.sync()  # or else the first write would pay for the copy
            processes = {name: stack.enter_context(self.start(name, at)) for name, at in folders.items()}
            for process in processes.values():
                process.run("warm", [()])
                process.run("search", [(text,) for text in self.texts[:WARM_UP]])  # not the timed queries
            yield processes
