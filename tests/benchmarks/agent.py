"""The worker of every benchmark. Its task's script is the seconds that it takes, or `chat`.

It imports little, so that its start is no larger a part of a figure than it must be.
"""

import os
import sys
import time

if "--version" in sys.argv:  # `orch` tries an agent that is driven as a CLI.
    sys.exit(print("99.0.0"))

CONTROL, TASK = os.environ["CONTROL"], os.environ["TASKPLANE_TASK_ID"]
STATUS = f"{os.environ['TASKPLANE_TASK_DIR']}/STATUS.md"
_CHAT_SECONDS, _CHATS_A_BOX = 0.5, 10


def read(path):
    with open(path) as file:
        return file.read()


def write(path, text, mode="w"):
    with open(path, mode) as file:
        file.write(text)


def log(moment):
    write(f"{CONTROL}/times", f"{moment} {TASK} {time.time()}\n", "a")


def tick(boxes):
    write(STATUS, read(STATUS).replace("- [ ]", "- [x]", boxes))


def chat():
    """In Claude Code's stream: priced requests with a tool call each, until it is told to be quiet."""
    import json  # noqa: PLC0415

    print(json.dumps({"type": "control_response", "response": {"response": {"maxTokens": 1_000_000}}}))
    turn = 0
    while not os.path.exists(f"{CONTROL}/quiet"):
        turn += 1
        call = {"type": "tool_use", "name": "Read", "input": {"file_path": f"src/{turn}.py"}}
        message = {"id": str(turn), "model": "claude-sonnet-4-5", "usage": {"input_tokens": 1000}}
        print(json.dumps({"type": "assistant", "message": message | {"content": [call]}}), flush=True)
        if turn % _CHATS_A_BOX == 0:
            tick(1)
        time.sleep(_CHAT_SECONDS)
    time.sleep(3600)


def main():
    script = read(f"{CONTROL}/scripts/worker-{TASK}").strip()
    if script == "chat":
        log("start")
        chat()
    sys.stdin.read()
    log("start")
    write(f"{TASK}.out", TASK)
    time.sleep(float(script))
    tick(-1)
    log("end")


if __name__ == "__main__":
    main()
