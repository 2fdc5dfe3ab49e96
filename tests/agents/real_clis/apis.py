"""How each provider's API puts a reply on the wire."""

import json
from dataclasses import replace
from http import HTTPStatus

from agents.real_clis.replies import (
    CACHED_TOKENS,
    OUTPUT_TOKENS,
    Call,
    Error,
    Overflow,
    Raw,
    Say,
    Shell,
    UnknownModel,
)

_MESSAGES = {401: "The API key is not valid.", 429: "Rate limit reached.", 529: "Overloaded"}


def document(body, status=200):
    return Raw(json.dumps(body), status, "application/json")


def stream(*events):
    """Server-sent events. One that has a `type` is named after it."""
    return Raw(
        "".join(
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in events
        )
    )


class Api:
    usual_shell = "bash"

    def __init__(self, request):
        self.request, self.id = request, f"scripted{request.number}"

    def render(self, reply):
        match reply:
            case Shell():
                return self.answer(replace(self.shell(reply.command), input_tokens=reply.input_tokens))
            case Say() | Call():
                return self.answer(reply)
            case Error(status=status):
                message = reply.message or _MESSAGES.get(status) or HTTPStatus(status).phrase
                raw = document(reply.body, status) if reply.body else self.error(status, message)
                return replace(raw, headers=reply.headers)
            case Overflow():
                return self.overflow()
            case UnknownModel():
                return self.unknown_model()
        return reply

    def shell(self, command):
        return Call(self.usual_shell, {"command": command, "description": "Run a command"})


class Anthropic(Api):
    usual_shell = "Bash"

    def shell(self, command):
        call = super().shell(command)
        return replace(call, tool="bash") if "bash" in self.request.tools else call

    def answer(self, reply):
        if isinstance(reply, Say):
            stop, block = "end_turn", {"type": "text", "text": reply.text}
            empty, delta = {"text": ""}, {"type": "text_delta", "text": reply.text}
        else:
            stop = "tool_use"
            block = {"type": stop, "id": f"toolu_{self.id}", "name": reply.tool, "input": reply.arguments}
            empty = {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
        read = {
            "input_tokens": reply.input_tokens - CACHED_TOKENS,
            "cache_read_input_tokens": CACHED_TOKENS,
            "cache_creation_input_tokens": 0,
        }
        written = {"output_tokens": OUTPUT_TOKENS}
        head = {"type": "message", "id": f"msg_{self.id}", "role": "assistant", "model": self.request.model}
        if not self.request.body.get("stream"):
            return document(head | {"content": [block], "stop_reason": stop, "usage": read | written})
        return stream(
            {
                "type": "message_start",
                "message": head | {"content": [], "usage": read | {"output_tokens": 1}},
            },
            {"type": "content_block_start", "index": 0, "content_block": block | empty},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": written},
            {"type": "message_stop"},
        )

    def error(self, status, message):
        kind = {
            400: "invalid_request",
            401: "authentication",
            403: "permission",
            404: "not_found",
            429: "rate_limit",
            529: "overloaded",
        }.get(status, "api")
        return document({"type": "error", "error": {"type": f"{kind}_error", "message": message}}, status)

    def overflow(self):
        return self.error(400, "prompt is too long: 1200000 tokens > 1000000 maximum")

    def unknown_model(self):
        return self.error(404, f"model: {self.request.model}")


class _OpenAi(Api):
    def error(self, status, message, code=None):
        code = code or {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(status)
        kind = "server_error" if status >= 500 else "requests" if status == 429 else "invalid_request_error"
        return document({"error": {"type": kind, "code": code, "message": message}}, status)

    def unknown_model(self):
        return self.error(404, f"The model `{self.request.model}` does not exist.", "model_not_found")


class Responses(_OpenAi):
    def shell(self, command):
        if "bash" in self.request.tools:
            return super().shell(command)
        arguments = {"cmd": command, "yield_time_ms": 30_000}
        if "exec" in self.request.tools and "exec_command" not in self.request.tools:
            return Call("exec", f"text(await tools.exec_command({json.dumps(arguments)}))")
        return Call("exec_command", arguments)

    def answer(self, reply):
        call = {"call_id": f"call_{self.id}"}
        match reply:
            case Say(text):
                content = [{"type": "output_text", "text": text, "annotations": []}]
                item = {"type": "message", "role": "assistant", "content": content}
            case Call(tool, str(code)):
                item = call | {"type": "custom_tool_call", "name": tool, "input": code}
            case Call(tool, arguments):
                item = call | {"type": "function_call", "name": tool, "arguments": json.dumps(arguments)}
                item |= {"namespace": reply.namespace} if reply.namespace else {}
        usage = {
            "input_tokens": reply.input_tokens,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.input_tokens + OUTPUT_TOKENS,
        }
        return stream(
            {"type": "response.created", "response": {"id": f"resp_{self.id}"}},
            {
                "type": "response.output_item.done",
                "output_index": 0,
                "item": item | {"id": f"item_{self.id}"},
            },
            {"type": "response.completed", "response": {"id": f"resp_{self.id}", "usage": usage}},
        )

    def overflow(self):
        error = {"code": "context_length_exceeded", "message": "Your input exceeds the context window."}
        return stream({"type": "response.failed", "response": {"id": f"resp_{self.id}", "error": error}})


class Chat(_OpenAi):
    def answer(self, reply):
        if isinstance(reply, Say):
            finish, said = "stop", {"content": reply.text}
        else:
            function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
            call = {"index": 0, "id": f"call_{self.id}", "type": "function", "function": function}
            finish, said = "tool_calls", {"tool_calls": [call]}
        said["role"] = "assistant"
        usage = {
            "prompt_tokens": reply.input_tokens,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": reply.input_tokens + OUTPUT_TOKENS,
        }

        def completion(**choice):
            return {"id": self.id, "model": self.request.model, "choices": [{"index": 0, **choice}]}

        if not self.request.body.get("stream"):
            return document(completion(message=said, finish_reason=finish) | {"usage": usage})
        chunks = stream(completion(delta=said), completion(delta={}, finish_reason=finish) | {"usage": usage})
        return Raw(f"{chunks.body}data: [DONE]\n\n")

    def overflow(self):
        message = "This model's maximum context length is 128000 tokens. Your messages have 1200000 tokens."
        return self.error(400, message, "context_length_exceeded")


class Gemini(Api):
    usual_shell = "run_shell_command"

    def answer(self, reply):
        if isinstance(reply, Say):
            part = {"text": reply.text}
        else:
            part = {"functionCall": {"name": reply.tool, "args": reply.arguments}}
        response = {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": reply.input_tokens,
                "cachedContentTokenCount": CACHED_TOKENS,
                "candidatesTokenCount": OUTPUT_TOKENS,
                "totalTokenCount": reply.input_tokens + OUTPUT_TOKENS,
            },
        }
        return stream(response) if ":stream" in self.request.path else document(response)

    def error(self, status, message):
        name = {
            400: "INVALID_ARGUMENT",
            401: "UNAUTHENTICATED",
            403: "PERMISSION_DENIED",
            404: "NOT_FOUND",
            429: "RESOURCE_EXHAUSTED",
            503: "UNAVAILABLE",
        }.get(status, "INTERNAL")
        return document({"error": {"code": status, "status": name, "message": message}}, status)

    def overflow(self):
        return self.error(
            400, "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."
        )

    def unknown_model(self):
        return self.error(404, f"models/{self.request.model} is not found for API version v1beta.")


def api_at(path):
    """The API whose replies this path gives, if any."""
    endings = {
        "/messages": Anthropic,
        "/responses": Responses,
        "/chat/completions": Chat,
        "generatecontent": Gemini,
    }
    return next((api for ending, api in endings.items() if path.lower().endswith(ending)), None)
