"""A language server whose one finding in each file is what it was told."""

import json
import sys


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    sys.stdout.flush()


while header := sys.stdin.buffer.readline():
    while sys.stdin.buffer.readline().strip():
        pass
    message = json.loads(sys.stdin.buffer.read(int(header.split()[1])))
    if message["method"] == "initialize":
        options = message["params"]["initializationOptions"]
        send(id=message["id"], result={"capabilities": {}})
    elif message["method"] == "textDocument/didOpen":
        file, start = message["params"]["textDocument"], {"line": 0, "character": 0}
        found = {"range": {"start": start, "end": start}, "message": f"{file['languageId']} {options}"}
        send(method="textDocument/publishDiagnostics", params={"uri": file["uri"], "diagnostics": [found]})
