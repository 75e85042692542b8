"""Times an append to a long document, and a mirror of an unchanged folder. Run: python bench/documents.py"""

import random
import statistics
import tempfile
import time
from pathlib import Path

import memlode

RUNS = 9
FILES = 5_000


def seconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def lines(count, seed=0):
    draw = random.Random(seed)
    words = ["".join(draw.choices("etaoinshrdlcum", k=draw.randint(2, 9))) for _ in range(5_000)]
    return [f"- {' '.join(draw.choices(words, k=12))}.\n" for _ in range(count)]


def appending(folder, name, text):
    path = folder / f"{name}.db"
    writes = []
    for run in range(3):
        with memlode.open(folder / f"{name}{run}.db" if run else path, embedder=None) as mem:
            writes.append(seconds(mem.docs.write, "log.md", text))
    sizes, appends = [path.stat().st_size], []
    for batch in (lines(1, seed=1), lines(100, seed=2)):
        with memlode.open(path, embedder=None) as mem:  # closing it empties the write-ahead log
            appends += [seconds(mem.docs.append, "log.md", line) for line in batch]
        sizes.append(path.stat().st_size)
    write, append = statistics.median(writes), statistics.median(appends)
    print(
        f"1 MB, {name}: write {write * 1e3:.0f} ms, append {append * 1e3:.1f} ms, ratio {append / write:.2f}"
    )
    print(
        f"  growth: {sizes[1] - sizes[0]:,} bytes at first, then {(sizes[2] - sizes[1]) / 100:,.0f} an append"
    )


def mirroring(folder):
    vault, texts = folder / "vault", lines(FILES + 10)
    for number in range(FILES):
        file = vault / f"topic{number % 50}" / f"note{number}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"# Note {number}\n\n" + "".join(texts[number : number + 10]))

    def read_all():
        return [file.read_text() for file in vault.rglob("*.md")]

    with memlode.open(folder / "vault.db", embedder=None) as mem:
        first = seconds(mem.docs.mirror, vault)
        timings = [(seconds(read_all), seconds(mem.docs.mirror, vault)) for _ in range(RUNS)]
    read, again = map(statistics.median, zip(*timings, strict=True))
    print(f"{FILES:,} files: first mirror {first:.1f} s")
    print(f"  unchanged: read {read * 1e3:.0f} ms, mirror {again * 1e3:.0f} ms, ratio {again / read:.2f}")


def main():
    plain = lines(13_000)
    headed = [line if number % 15 else f"\n## Part {number}\n\n{line}" for number, line in enumerate(plain)]
    with tempfile.TemporaryDirectory() as folder:
        appending(Path(folder), "plain", "".join(plain)[:1_000_000])
        appending(Path(folder), "sections", "".join(headed)[:1_000_000])
        mirroring(Path(folder))


if __name__ == "__main__":
    main()
