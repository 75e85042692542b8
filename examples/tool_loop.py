"""Memory for any framework, or none: the plain tools in a tool-calling loop. It needs no extra."""

import tempfile
from pathlib import Path

import memlode
from memlode.tools import INSTRUCTIONS, Tools

SCRIPT = [
    {"tool": "remember", "arguments": '{"content": "Deploys go through Argo", "key": "deploys"}'},
    {"text": "Saved."},
    {"tool": "search", "arguments": '{"query": "deploys"}'},
    {"text": "Through Argo."},
]


def converse(model, mem, prompt):
    tools = Tools(mem)
    messages = [
        {"role": "system", "content": f"{INSTRUCTIONS}\n{mem.context()}"},
        {"role": "user", "content": prompt},
    ]
    while "tool" in (reply := model(messages, tools.schemas())):
        result = tools.call(reply["tool"], reply["arguments"])  # a mistake is a result for the model to read
        print(f"{reply['tool']}: {result.text}")
        messages += [{"role": "assistant", "call": reply}, {"role": "tool", "content": result.text}]
    mem.capture([*messages, {"role": "assistant", "content": reply["text"]}])
    return reply["text"]


def main():
    replies = iter(SCRIPT)

    def model(messages, schemas):  # stands in for a call to a real one
        return next(replies)

    with (
        tempfile.TemporaryDirectory() as folder,
        # Keywords only, so that nothing is downloaded. Leave `embedder` out to search by meaning too.
        memlode.open(Path(folder, "agent.db"), workspace="shop", embedder=None) as mem,
    ):
        print(converse(model, mem.bind(session="monday"), "Jenkins is gone: deploys go through Argo."))
        print(converse(model, mem.bind(session="friday"), "How do deploys work?"))


if __name__ == "__main__":
    main()
