"""Stands in for a model in `taskplane demo autopilot`. Every answer and every line of code is prepared."""

import json
import os
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).parent


def work():
    task = Path(os.environ["TASKPLANE_TASK_DIR"])
    prepared = HERE / task.name.split("-", 2)[2]
    shutil.copytree(prepared, Path.cwd(), dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    status = task / "STATUS.md"
    status.write_text(status.read_text(encoding="utf-8").replace("- [ ]", "- [x]"), encoding="utf-8")


def answer(role, prompt):
    answers = json.loads((HERE / "answers.json").read_text(encoding="utf-8"))
    match role, os.environ["TASKPLANE_GOAL"]:
        case "planner", _ if "Your last draft" not in prompt:
            return answers["planner"] | {"tasks": answers["planner"]["tasks"][:2]}
        case "critic", _ if "Save and find from the command line" in prompt:
            return {"verdict": "APPROVE", "summary": "Every requirement has its task now."}
        case "security-auditor", _ if "ValueError" in Path("notes/store.py").read_text(encoding="utf-8"):
            return {"verdict": "APPROVE", "summary": "A name can no longer leave the folder."}
        case "architect", "notes":
            return answers["notes"]
    return answers.get(role, {"verdict": "APPROVE"})


def main():
    role, prompt = os.environ["TASKPLANE_ROLE"], sys.stdin.buffer.read().decode()
    print(f"A script plays the {role}.")
    if role == "worker":
        work()
    else:
        Path(os.environ["TASKPLANE_RESULT"]).write_text(json.dumps(answer(role, prompt)), encoding="utf-8")


main()
