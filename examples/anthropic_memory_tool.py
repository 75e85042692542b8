"""Claude's memory tool on Memlode's documents, in the SDK's tool runner. Needs: memlode[anthropic]"""

import json
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from pathlib import Path

from anthropic import Anthropic, DefaultHttpxClient

import memlode
from memlode.integrations.anthropic import MemoryTool

SCRIPT = [
    {"command": "create", "path": "/memories/ops/deploys.md", "file_text": "Deploys go through Jenkins.\n"},
    {"command": "str_replace", "path": "/memories/ops/deploys.md", "old_str": "Jenkins", "new_str": "Argo"},
    {"command": "view", "path": "/memories"},
]


@contextmanager
def scripted_claude(commands):
    """The address of a local stand-in for the API, which gives these commands in turn and then stops."""
    steps = count()

    class Messages(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            step = next(steps)
            block, stop = {"type": "text", "text": "Done."}, "end_turn"
            if step < len(commands):
                stop = "tool_use"
                block = {"type": stop, "id": f"toolu_{step}", "name": "memory", "input": commands[step]}
            message = {"id": f"msg_{step}", "type": "message", "role": "assistant", "model": "scripted"}
            message |= {
                "content": [block],
                "stop_reason": stop,
                "usage": {"input_tokens": 0, "output_tokens": 0},
            }
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(message).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Messages) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        # Keywords only, so that nothing is downloaded. Leave `embedder` out to search by meaning too.
        memlode.open(Path(folder, "agent.db"), workspace="shop", embedder=None) as mem,
        scripted_claude(SCRIPT) as url,
        # For the real model: Anthropic()
        Anthropic(
            base_url=url,
            api_key="unused",
            http_client=DefaultHttpxClient(trust_env=False),
            open_telemetry=False,
        ) as client,
    ):
        runner = client.beta.messages.tool_runner(
            model="scripted",
            max_tokens=1024,
            tools=[MemoryTool(mem)],
            messages=[{"role": "user", "content": "Note how we deploy."}],
        )
        for _ in runner:
            if response := runner.generate_tool_call_response():
                print(response["content"][0]["content"], end="\n\n")

        [hit] = mem.search("deploys")
        print(f"Memlode's search finds {hit.path}: {hit.content}")


if __name__ == "__main__":
    main()
