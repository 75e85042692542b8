"""Every system's turn recall@10 on labelled histories."""

from collections import defaultdict

import histories
import numpy as np
import recall

from peers.stores import PEERS


def turn_recall(stores, path):
    shares = defaultdict(list)
    if stores.among("memlode"):
        with stores.scratch() as folder:
            shares["memlode"] = recall.measure(path, folder, {})["turn"]
    for history in histories.read(path) if stores.among(*PEERS) else ():
        for system, found in _answers(stores, history):
            shares[system] += map(histories.turn_recall, history["questions"], found)
    return {system: np.mean(each) for system, each in shares.items()}


def _answers(stores, history):
    """Each peer's hits. A peer searches only the text, so the speaker's name goes in there."""
    labels = {
        f"{turn['speaker']}: {turn['text']}": (turn["id"], session["id"])
        for session in history["sessions"]
        for turn in session["turns"]
    }
    records, vectors = [{"text": text} for text in labels], histories.MODEL.embed(list(labels))
    for system in stores.among(*PEERS):
        with stores.scratch() as scratch:
            stores.build(system, scratch / system, records, vectors)
            with stores.start(system, scratch / system) as process:
                answers = process.run("search", [(question["text"],) for question in history["questions"]])
        yield system, [[labels[text] for text in texts] for _, texts in answers]
