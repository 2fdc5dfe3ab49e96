"""Stands in for a model in `taskplane demo`. Every answer and every line of code is prepared."""

import json
import os
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / f"{sys.argv[1]}.json").read_text(encoding="utf-8"))
CHILD = os.environ.get("TASKPLANE_CHILD")


def work():
    task = Path(os.environ["TASKPLANE_TASK_DIR"])
    prepared = HERE / (CHILD or task.name.split("-", 2)[2])
    shutil.copytree(prepared, Path.cwd(), dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    status = task / "STATUS.md"
    status.write_text(status.read_text(encoding="utf-8").replace("- [ ]", "- [x]"), encoding="utf-8")


def answer_for_autopilot(role, prompt):
    match role, os.environ.get("TASKPLANE_GOAL"):
        case "planner", _ if "Your last draft" not in prompt:
            return ANSWERS["planner"] | {"tasks": ANSWERS["planner"]["tasks"][:2]}
        case "critic", _ if "Save and find from the command line" in prompt:
            return {"verdict": "APPROVE", "summary": "Every requirement has its task now."}
        case "security-auditor", _ if "ValueError" in Path("notes/store.py").read_text(encoding="utf-8"):
            return {"verdict": "APPROVE", "summary": "A name can no longer leave the folder."}
        case "architect", "notes":
            return ANSWERS["notes"]
    return ANSWERS.get(role)


def answer_for_workspace(role, prompt):
    if role == "worker" and ANSWERS["coordinator of client"]["answer"] in prompt:
        return None
    return ANSWERS.get(f"{role} of {CHILD}" if CHILD else role)


def main():
    role, prompt = os.environ["TASKPLANE_ROLE"], sys.stdin.buffer.read().decode()
    print(f"A script plays the {role}.")
    answer = (answer_for_workspace if sys.argv[1] == "workspace" else answer_for_autopilot)(role, prompt)
    if role == "worker" and not answer:
        work()
    else:
        result = Path(os.environ["TASKPLANE_RESULT"])
        result.write_text(json.dumps(answer or {"verdict": "APPROVE"}), encoding="utf-8")


main()
