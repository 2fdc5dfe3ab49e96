"""A model on the loopback interface that says what a test tells it to."""

import json
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from agents.real_clis.apis import api_at, document
from agents.real_clis.replies import INPUT_TOKENS, Error, Say


@dataclass
class ModelRequest:
    number: int
    path: str
    headers: dict
    body: dict

    @property
    def model(self):
        return self.body.get("model") or self.path.rpartition("/")[2].partition(":")[0]

    @cached_property
    def tools(self):
        """The names of those on offer. Codex may declare them among its input."""
        items = self.body.get("input")
        return _tool_names([{"tools": holder.get("tools", [])} for holder in [self.body, *_dicts(items)]])

    @cached_property
    def text(self):
        """Every string in the request: the prompts, the conversation so far and the tools' output."""
        return "\n".join(_strings(self.body))


class ModelServer:
    def __init__(self):
        self.requests = []  # Those that the script answered.
        self.asides = []  # Those that offer no tools, such as for a title or a summary.
        self.script(Say("Nothing was scripted."))
        self._lock, self._held = threading.Lock(), []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.respond = self.respond
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()

    def script(self, *replies, aside=None):
        """Give these in turn, and the last for ever. A function of the request may stand for any reply."""
        self._replies, self._aside = list(replies), aside or Say("A summary of the work so far.")

    @contextmanager
    def offline(self):
        """Its port stays taken, or the server of a test that runs concurrently could get it and answer."""
        self.close()
        with socket.socket() as placeholder:
            placeholder.bind(self._http.server_address)
            yield

    def close(self):
        for event in self._held:
            event.set()
        self._http.shutdown()
        self._http.server_close()

    def respond(self, path, headers, body):
        if path.endswith(("count_tokens", "countTokens")):
            return document({"input_tokens": INPUT_TOKENS, "totalTokens": INPUT_TOKENS})
        if not (api := api_at(path)):
            return document({"error": {"message": f"The scripted model has no {path}"}}, 404)
        with self._lock:
            request = ModelRequest(len(self.requests) + len(self.asides), path, headers, json.loads(body))
            reply = self._choose(request)
        if reply.after:
            self._held.append(reply.after)
            reply.after.wait()
        return api(request).render(reply)

    def _choose(self, request):
        if request.tools:
            self.requests.append(request)
            reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        else:
            self.asides.append(request)
            lasting_error = len(self._replies) == 1 and isinstance(self._replies[0], Error)
            reply = self._replies[0] if lasting_error else self._aside
        return reply(request) if callable(reply) else reply


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        raw = self.server.respond(urlsplit(self.path).path, headers, body)
        data = raw.body.encode()
        with suppress(ConnectionError):  # A test may end the CLI in the middle of a request.
            self.send_response(raw.status)
            for name, value in {"content-type": raw.content_type, **raw.headers}.items():
                self.send_header(name, value)
            self.send_header("content-length", len(data))
            self.end_headers()
            self.wfile.write(data)

    def do_GET(self):
        self.send_error(404)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def _dicts(items):
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _tool_names(declarations):
    names = []
    for each in declarations:
        group = each.get("tools", each.get("functionDeclarations"))
        if group is None:
            names.append(each.get("function", each).get("name", each.get("type")))
        else:
            names += _tool_names(group)
    return names


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
