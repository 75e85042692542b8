"""A graph that recalls in one run what it was told in another. Needs: memlode[langgraph] langgraph"""

import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path

from langchain_core.language_models import FakeListChatModel
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langsmith import tracing_context

import memlode
from memlode.integrations.langgraph import MemlodeStore

model = FakeListChatModel(responses=["Noted.", "Try the mushroom risotto."])  # stands in for a real one


@dataclass
class Customer:
    id: str


def reply(state: MessagesState, runtime: Runtime[Customer]):
    namespace, said = ("customers", runtime.context.id), state["messages"][-1].content
    known = [item.value["text"] for item in runtime.store.search(namespace, query=said, limit=3)]
    print(f"{runtime.context.id}: {said}\n  recalled: {known}")
    runtime.store.put(namespace, str(uuid.uuid4()), {"text": said})
    return {"messages": [model.invoke([("system", f"You know: {known}"), *state["messages"]])]}


def main():
    with (
        tracing_context(enabled=False),
        tempfile.TemporaryDirectory() as folder,
        # Keywords only, so that nothing is downloaded. Leave `embedder` out to search by meaning too.
        memlode.open(Path(folder, "agent.db"), embedder=None) as mem,
    ):
        builder = StateGraph(MessagesState, context_schema=Customer).add_node(reply).add_edge(START, "reply")
        graph = builder.compile(store=MemlodeStore(mem))
        for said in ("I never eat meat for dinner.", "What should I cook for dinner?"):
            state = graph.invoke({"messages": [("user", said)]}, context=Customer("c17"))
            print(f"  answered: {state['messages'][-1].content}")


if __name__ == "__main__":
    main()
