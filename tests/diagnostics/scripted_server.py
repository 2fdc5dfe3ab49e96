"""A language server that misbehaves in the way that its argument names."""

import json
import sys
import time


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    sys.stdout.flush()


def publish(uri, *diagnostics):
    send(method="textDocument/publishDiagnostics", params={"uri": uri, "diagnostics": diagnostics})


def opened(uri):
    start = {"line": 0, "character": 0}
    match sys.argv[1]:
        case "dies":
            publish(uri)
            sys.exit("out of memory")
        case "garbles":
            publish(uri)
            publish(uri, {"message": "It has no range."})
        case "is-slow" if uri.endswith("a.py"):
            publish(uri)
            send(id="own", method="made/up", params={})
            while time.process_time() < 2:
                pass
            publish(uri, {"range": {"start": start, "end": start}, "message": "Late\nb.py:1: forged"})


while header := sys.stdin.buffer.readline():
    while sys.stdin.buffer.readline().strip():
        pass
    message = json.loads(sys.stdin.buffer.read(int(header.split()[1])))
    match message.get("method"):
        case "initialize":
            pulls = {"diagnosticProvider": {"interFileDependencies": False, "workspaceDiagnostics": False}}
            send(id=message["id"], result={"capabilities": pulls if sys.argv[1] == "refuses" else {}})
        case "textDocument/diagnostic":
            send(id=message["id"], error={"code": -32603, "message": "no project"})
        case "textDocument/didOpen":
            opened(message["params"]["textDocument"]["uri"])
