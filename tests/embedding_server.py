"""A local stand-in for a hosted, OpenAI-compatible embeddings endpoint."""

import json
import re
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def word_vector(text, size=32):
    """Counts of hashed words, so that texts with the same words are near each other."""
    vector = [0.0] * size
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % size] += 1
    return vector


class EmbeddingServer(ThreadingHTTPServer):
    """Use it in a `with` block, at `url`.

    `requests` holds what it was sent. `script` holds (status, body, headers) answers to give
    before the real ones. While `stalled` is true it does not answer.
    """

    def __init__(self, *, most_texts=2048, most_characters=32_000):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.most_texts, self.most_characters = most_texts, most_characters
        self.requests, self.script = [], []
        self.stalled = False
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def answer(self, request):
        if self.script:
            return self.script.pop(0)
        texts = request["input"]
        if not all(texts):
            return refusal(400, "An input is empty.")
        if len(texts) > self.most_texts:
            return refusal(400, f"The batch size must be at most {self.most_texts}.")
        if max(map(len, texts)) > self.most_characters:
            return refusal(400, "An input is over the maximum context length.")
        size = request.get("dimensions", 32)
        data = [{"index": index, "embedding": word_vector(text, size)} for index, text in enumerate(texts)]
        return 200, {"data": data[::-1]}, {}  # only `index` promises an order


def refusal(status, message="Try later.", headers=None):
    return status, {"error": {"message": message}}, headers or {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"path": self.path, "key": self.headers["Authorization"]})
        if self.server.stalled:
            self.server.closing.wait()
            return
        status, body, headers = self.server.answer(request)
        content = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self):
        self.server.requests.append({"path": self.path})
        self.send_error(404)

    def log_message(self, *_):
        pass
