"""An OpenAI Agents SDK agent with a Memlode session and the memory tools. Needs: memlode[openai-agents]"""

import asyncio
import tempfile
from pathlib import Path

from agents import Agent, Runner, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

import memlode
from memlode.integrations.openai_agents import MemlodeSession, memory_tools
from memlode.tools import INSTRUCTIONS

SCRIPT = [  # stands in for a real model
    [function_call("remember", {"content": "Deploys go through Argo", "key": "deploys"}, call_id="call_1")],
    [assistant_message("I have saved how you deploy.")],
    [function_call("search", {"query": "deploys"}, call_id="call_2")],
    [assistant_message("Through Argo.")],
]


async def converse(mem):
    agent = Agent("helper", instructions=INSTRUCTIONS, tools=memory_tools(mem), model=ScriptedModel(SCRIPT))
    monday, friday = MemlodeSession("monday", mem), MemlodeSession("friday", mem)
    await Runner.run(agent, "We dropped Jenkins: deploys go through Argo now.", session=monday)
    result = await Runner.run(agent, "How do deploys work?", session=friday)

    print("Monday's items:", [item.get("role") or item["type"] for item in await monday.get_items()])
    print("On Friday, the search tool gave:", result.new_items[1].output, sep="\n")
    print("The answer:", result.final_output)


def main():
    set_tracing_disabled(True)
    with (
        tempfile.TemporaryDirectory() as folder,
        # Keywords only, so that nothing is downloaded. Leave `embedder` out to search by meaning too.
        memlode.open(Path(folder, "agent.db"), workspace="shop", embedder=None) as mem,
    ):
        asyncio.run(converse(mem))


if __name__ == "__main__":
    main()
