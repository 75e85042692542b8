"""Every system's turn recall@10 on labelled histories."""

import histories
import numpy as np
import recall

from peers.stores import PEERS


def turn_recall(stores, path):
    """Each system and its figure."""
    if stores.among("memlode"):
        with stores.scratch() as folder:
            yield "memlode", np.mean(recall.measure(path, folder, {})["turn"])
    peers = stores.among(*PEERS)
    prepared = [_prepare(history) for history in histories.read(path)] if peers else []
    for system in peers:
        with stores.scratch() as scratch, stores.start(system, scratch) as process:
            shares = []
            for number, each in enumerate(prepared):
                process.folder = scratch / str(number)
                shares += _recalls(process, *each)
        yield system, np.mean(shares)


def _prepare(history):
    """A peer searches only the text, so the speaker's name goes in there."""
    labels = {
        f"{turn['speaker']}: {turn['text']}": (turn["id"], session["id"])
        for session in history["sessions"]
        for turn in session["turns"]
    }
    return history["questions"], labels, histories.MODEL.embed(list(labels))


def _recalls(process, questions, labels, vectors):
    process.folder.mkdir()
    process.run("build", [(process.folder, [{"text": text} for text in labels], vectors)])
    answers = process.run("search", [(question["text"],) for question in questions])
    found = [[labels[text] for text in texts] for _, texts in answers]
    return map(histories.turn_recall, questions, found)
