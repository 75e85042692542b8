"""Store a small history in a throwaway store, ask about it in other words, and show the prompt block."""

import tempfile
from pathlib import Path

import memlode

TODAY = "2026-06-15"
NOTES = [
    {"content": "Deploys go through Jenkins.", "key": "deploys", "at": "2026-01-12"},
    {"content": "Invoices are kept in PostgreSQL 16; Redis is only a cache.", "at": "2026-02-03"},
    {"content": "Run `make check` before opening a pull request.", "type": "procedural", "at": "2026-02-10"},
    {"content": "I prefer short answers, with the code first.", "scope": "global", "at": "2026-02-20"},
    {"content": "Releases are deployed with Argo CD, on Tuesdays.", "key": "deploys", "at": "2026-05-04"},
]
SESSIONS = {
    "2026-05-19": [
        ("user", "Checkout keeps timing out when a basket has more than fifty items."),
        ("assistant", "The tax service is called once for each item. Batching the calls should cure it."),
        ("user", "Do that, and keep the timeout at five seconds."),
    ],
    "2026-06-09": [
        ("user", "I'm away in July, hiking in Norway."),
        ("assistant", "Who looks after payments in the meantime?"),
        ("user", "The platform team takes the pager."),
    ],
}
QUESTIONS = [
    "How do we ship to production?",
    "Which database holds billing data?",
    "Why were big orders slow at checkout?",
    "Where am I going on holiday?",
]


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        memlode.open(Path(folder, "demo.db"), workspace="shop") as mem,
    ):
        mem.remember_many(NOTES)
        for day, turns in SESSIONS.items():
            mem.bind(session=day).record([memlode.Turn(speaker, text, at=day) for speaker, text in turns])

        for question in QUESTIONS:
            hits = mem.search(question, limit=2, now=TODAY)
            print(f"? {question}")
            for hit in hits:
                print(f"  {hit.score:.2f}  {hit.memory.at:%Y-%m-%d}  {hit.content}")
            print()

        print("At the start of a session, a model is given:\n")
        print(mem.context(now=TODAY))
        print(f"\nAnd with the prompt {QUESTIONS[2]!r}:\n")
        print(mem.context(QUESTIONS[2], now=TODAY))


if __name__ == "__main__":
    main()
