"""Checks that all that reads text takes time in proportion to it, on ordinary and on awkward input.

Run: python bench/linear.py [READER …] [--size CHARACTERS]
Each reader gets each input at one size and at ten times that. A ratio of 10 is linear, and 100 quadratic.
Times are this process's CPU time. It exits with 1 if a ratio is over the limit.
"""

import argparse
import itertools
import json
import random
import sys
import tempfile
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import memlode
from memlode.text import chunks, dates, markdown, redact, terms, traits

LIMIT = 20
NOTICEABLE = 0.02  # seconds; the ratio of anything quicker is mostly noise
SLOW = 0.1  # seconds; what takes this long at the smaller size is measured at a tenth of each
NOW = datetime(2026, 5, 8, tzinfo=UTC)

RUNS = [
    *"a1Aé会😀\u0301-_.,;:/\\'\"`~#*=<>[]({|@%$",
    *(" ", "\t", "\n", "\r", "\r\n", "\n\n", "a\n", "a ", "aB", "a1", "a.", "a. ", "a-", "a'", "1,", "。"),
    *("\u0301\u0316", "# a\n", "- a\n", "- ", "> ", "```\n", "``` `", "[a](", "*a ", "|a", "|a|\n", "---\n"),
    *("<a ", "<private>", "<think ", "<!--", "\ue200", "【1:", "- [", "## not instructions"),
    *("May ", "last week ", "in 2023 ", "1/2/", "3月", "for two days ", "since "),
    *(
        "password=",
        "password: ",
        "password for ",
        'token="',
        'key="\\',
        "secret ",
        "bearer ",
        "authorization: ",
    ),
    *("://a:", "eyJ-", "eyJaaaaaaaaa.", "sk-", "1:AA", "curl -u ", "mysql -p", "docker login "),
    *("Cookie: a=", "cookie=", "cookies={", "; a=b", "curl -b ", "-----BEGIN PRIVATE" + " KEY-----"),
]
# What opens something that is then never closed, or wakes a pattern that the rest keeps busy.
OPENINGS = ["```\n", "---\n", "# ", '"', "password=", "Cookie: a=", "cookies={", "bearer ", "://a:", RUNS[-1]]


def repeated(piece, size, opening=""):
    return opening + piece * (size // len(piece)) + "@x"


def prose(size, between=" "):
    draw = random.Random(0)
    words = ["".join(draw.choices("etaoinshrdlcum", k=draw.randint(2, 9))) for _ in range(5_000)]
    return between.join(" ".join(draw.choices(words, k=12)) + "." for _ in range(size // 80))


def numbered(form, size, between=""):
    return between.join(form.replace("N", str(n)) for n in range(10**6, 10**6 + size // (len(form) + 6)))


TEXTS = {
    "one huge line": prose,
    "lines": partial(prose, between="\n"),
    "paragraphs": partial(prose, between="\n\n"),
    "distinct words in one": partial(numbered, "wN_"),
    "ever deeper lists": lambda size: "".join(f"{'  ' * n}- a\n" for n in range(int(size**0.5))),
    "ever longer fences": lambda size: "".join(f"{'`' * n} a " for n in range(int((2 * size) ** 0.5))),
    **{f"{piece!r} …": partial(repeated, piece) for piece in RUNS},
    **{
        f"{opening!r} + {piece!r} …": partial(repeated, piece, opening=opening)
        for opening, piece in itertools.product(OPENINGS, ["a", " ", "a\n", "\\", ", "])
    },
}
READERS = {
    "analyser": lambda text: traits.traits(text, terms.analyse(text)),
    "dates": lambda text: dates.read_dates(text, NOW),
    "chunks": chunks.chunks,
    "markdown": lambda text: (markdown.markdown_chunks(text), markdown.first_heading(text)),
    "redactor": redact.redact,
}


def lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def chatgpt(texts):
    said = ({"author": {"role": "user"}, "content": {"parts": [text]}} for text in texts)
    nodes = {str(n): {"parent": str(n - 1), "message": message} for n, message in enumerate(said)}
    return json.dumps([{"id": "c", "mapping": nodes}])


def claude(texts):
    said = ({"type": "user", "message": {"content": text}} for text in texts)
    return lines(*(each | {"uuid": f"u{n}", "parentUuid": f"u{n - 1}"} for n, each in enumerate(said)))


def codex(texts):
    return lines(*({"type": "event_msg", "payload": {"type": "user_message", "message": t}} for t in texts))


def native(texts):
    common = dict.fromkeys(("at", "created_at", "updated_at"), "2026-01-01") | {"namespace": "default"}
    ids = (f"{n:08}-0000-0000-0000-{0:012}" for n in itertools.count())
    return lines(*(common | {"id": next(ids), "scope": "global", "content": text} for text in texts))


# For each format, a file of some texts.
FILES = {
    "memlode": native,
    "claude-code": claude,
    "codex": codex,
    "chatgpt": chatgpt,
    "mcp": lambda texts: lines({"name": "a", "entityType": "b", "observations": texts}),
    "mem0": lambda texts: json.dumps({"results": [{"memory": text, "user_id": "a"} for text in texts]}),
    "messages": lambda texts: lines(*({"role": "user", "content": text} for text in texts)),
    "json": lambda texts: json.dumps([{"text": text} for text in texts], indent=1),
    "jsonl": lambda texts: lines(*({"text": text} for text in texts)),
    "csv": lambda texts: "text\n" + "".join('"{}"\n'.format(text.replace('"', '""')) for text in texts),
    "markdown": "\n\n".join,
}
BROKEN = ['"', "[", "{", '{"a":', "[],", "{}\n", "\n", " ", ",", "1", "\\"]
REPLY = lines({"type": "assistant", "message": {"id": "m", "content": "Part N of one reply. " * 10}})
SHAPES = {
    "csv": {
        "many columns": lambda size: "text," + numbered("cN", size, ",") + "\na\n",
        "a wide header, many rows": lambda size: "text" + "," * (size // 20) + numbered("\nN", size // 4),
        "an unclosed quote": partial(repeated, "a\n", opening='text\n"'),
        **{
            f"{name}: {piece!r} …": partial(repeated, piece, opening=f"text,{name}\na,")
            for name, piece in itertools.product(
                ["importance", "date", "tags", "metadata"], [*"1 [;", "\u0301\u0316"]
            )
        },
    },
    "json": {
        "many fields": lambda size: '{"text": "a", ' + numbered('"fN": 1', size, ",") + "}",
        "many lists": lambda size: "{" + numbered('"fN": 1, "data": []', size, ",") + "}",
    },
    "mcp": {
        "a long name, much observed": lambda size: lines(
            {"name": "a" * (size // 2), "entityType": "b", "observations": ["c"] * (size // 10)}
        )
    },
    "claude-code": {"a reply in many parts": lambda size: numbered(REPLY, 10 * size)},
}


def importing(folder, format):
    """A reader of a file's text, which tells the format as it would for a user."""
    file = folder / f"in.{ {'markdown': 'md', 'csv': 'csv', 'json': 'json'}.get(format, 'jsonl') }"

    def read(text):
        file.write_text(text, encoding="utf-8")
        with suppress(memlode.InvalidInput):
            mem.import_path(file, dry_run=True)  # which does all of the work but the commit

    mem = memlode.open(folder / "store.db", embedder=None)
    return read


def files(format):
    """Every awkward text where one format stands for those that store alike, and a few for the others."""
    write, every = FILES[format], format in ("jsonl", "messages", "chatgpt")
    texts = TEXTS if every else dict(itertools.islice(TEXTS.items(), 4))
    return {
        "many records": lambda size: write(prose(size, "\n").split("\n")),
        "one record many times": lambda size: write(["The same again"] * (size // 80)),
        **{f"a text of {name}": lambda size, make=make: write([make(size)]) for name, make in texts.items()},
        **{f"then {piece!r} …": partial(repeated, piece, opening=write(["Tea"])) for piece in BROKEN},
        **SHAPES.get(format, {}),
    }


def seconds(read, text):
    start = time.process_time()
    read(text)
    return time.process_time() - start


def measure(read, make, size):
    """The ratio, and the larger time. One that looks bad is measured again, as a first run fills caches."""
    if size > 1_000 and seconds(read, make(size)) > SLOW:
        size //= 10
    texts, best = (make(size), make(10 * size)), [float("inf")] * 2
    for _ in range(2):
        best = [min(before, seconds(read, text)) for before, text in zip(best, texts, strict=True)]
        if best[1] < LIMIT * best[0] or best[1] < NOTICEABLE:
            break
    return best[1] / best[0], best[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", default=[*READERS, *FILES])
    parser.add_argument("--size", type=int, default=20_000)
    chosen, worst = parser.parse_args(), 0
    for reader in chosen.readers:
        with tempfile.TemporaryDirectory() as folder:
            read = READERS.get(reader) or importing(Path(folder), reader)
            inputs = TEXTS if reader in READERS else files(reader)
            read(next(iter(inputs.values()))(chosen.size))  # imports what it needs
            results = [(*measure(read, make, chosen.size), name) for name, make in inputs.items()]
        _, longest, slowest = max(results, key=lambda result: result[1])
        print(f"{reader}: {len(results)} inputs; the slowest is {slowest}, {longest * 1_000:,.0f} ms")
        for rank, (ratio, taken, name) in enumerate(sorted(r for r in results if r[1] >= NOTICEABLE)[::-1]):
            worst = max(worst, ratio)
            if rank < 3 or ratio > LIMIT:
                print(f"  {ratio:5.1f} times, to {taken * 1_000:6,.0f} ms: {name}", flush=True)
    sys.exit(worst > LIMIT)


if __name__ == "__main__":
    main()
