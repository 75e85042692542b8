"""Build a mixed data set: a few notes among thousands of turns.

    python bench/mixed.py DATA/locomo-dev.jsonl.gz OUT/mixed.jsonl.gz

All the histories go into one store. Some turns are taken out of their conversations and kept as notes
instead, with their speaker's name and no neighbours to help them. So that being a note gives little
away, only half of them answer a question.
"""

import gzip
import json
import random
import sys

import histories

NOTES = 160


def merged(path):
    sessions, questions = [], []
    for history in histories.read(path):
        prefix = history["id"] + "/"
        for session in history["sessions"]:
            turns = [turn | {"id": prefix + turn["id"]} for turn in session["turns"]]
            sessions.append(session | {"id": prefix + session["id"], "turns": turns})
        for question in history["questions"]:
            renamed = {
                name: [prefix + id for id in question[name]] for name in ("evidence", "evidence_sessions")
            }
            questions.append(question | renamed)
    return sessions, questions


def mixed(path):
    sessions, questions = merged(path)
    draw = random.Random(0)
    answers = sorted({question["evidence"][0] for question in questions if len(question["evidence"]) == 1})
    evidence = {id for question in questions for id in question["evidence"]}
    others = [turn["id"] for session in sessions for turn in session["turns"] if turn["id"] not in evidence]
    taken = {*draw.sample(answers, NOTES // 2), *draw.sample(others, NOTES // 2)}
    notes = []
    for session in sessions:
        notes += [
            {"id": turn["id"], "at": session["at"], "text": f"{turn['speaker']}: {turn['text']}"}
            for turn in session["turns"]
            if turn["id"] in taken
        ]
        session["turns"] = [turn for turn in session["turns"] if turn["id"] not in taken]
    for question in questions:
        question["category"] = "a note answers" if taken.issuperset(question["evidence"]) else "turns answer"
    return {"id": "mixed", "sessions": sessions, "notes": notes, "questions": questions}


if __name__ == "__main__":
    source, target = sys.argv[1:]
    with gzip.open(target, "wt", encoding="utf-8") as out:
        print(json.dumps(mixed(source)), file=out)
