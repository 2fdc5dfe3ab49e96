"""A project whose planning and validating roles are scripted too. A judge with no script approves."""

import json
import shlex
from pathlib import Path

from support.project import Project, eventually
from taskplane.agents.roles import ROLES

IDEA, SLUG = "Add a greeting", "add-a-greeting"
SECTIONS = "\n## Requirements\n\nGreet.\n\n## Risks\n\nNone.\n\n## Verification\n\nLook.\n"
WEIGHED = {
    "principles": ["Small", "Plain", "Tested"],
    "drivers": ["Time"],
    "options": [{"name": "A file"}, {"name": "A flag"}],
    "decision": {"decision": "A file"},
}


def analysis(clarity=0.95, **more):
    rated = dict.fromkeys(("goal", "constraints", "criteria", "context"), clarity)
    return {"clarity": rated, "spec": "# Spec\n\nGreet the user by name.", **more}


def draft_task(key, after=(), **more):
    criteria = [f"`test -f {key}.txt` exits 0"]
    task = {"key": key, "title": f"Part {key}", "dependsOn": list(after), "acceptance": criteria}
    return {**task, "reviewLevel": 0, **more}


def draft(*tasks, **more):
    return {
        "plan": f"# Plan\n\nAdd the file.\n{SECTIONS}",
        **WEIGHED,
        "risk": "LOW",
        "tasks": list(tasks or [draft_task("a")]),
        **more,
    }


def finding(text, severity="MAJOR", **more):
    return {"text": text, "severity": severity, **more}


def verdict(word, *findings):
    return {
        "verdict": word,
        "findings": [finding(each) if isinstance(each, str) else each for each in findings],
    }


def answering(answer):
    return f"answer {shlex.quote(json.dumps(answer))}"


APPROVE = verdict("APPROVE")
DELIBERATE = {
    "preMortem": [{"scenario": f"It fails in way {n}", "mitigation": "Watch it"} for n in (1, 2, 3)],
    "testPlan": {"unit": ["Each name"], "endToEnd": ["The whole greeting"]},
}
UNCHECKED = ("--skip-qa", "--skip-validation")


class Scripted:
    def prepare(self):
        self.script_agents()
        for goal in ("intake", "interview"):
            self.says("analyst", goal, analysis())
        self.says("planner", "draft", draft())
        self.configure(merge={"verify": ["true"]})
        self.write("README.md", "One\nTwo\n")
        self.commit()
        return self

    def script_agents(self):
        for name in ("turns", "taken"):
            (self.control / name).mkdir()
        for role in ROLES:
            self.script("", f". {shlex.quote(str(Path(__file__).with_name('consultant.sh')))}", role)
        for number in range(1, 10):
            self.script(f"AP-00{number}", "work; tick")
            self.script(f"TP-00{number}", "work; tick")

    def says(self, role, goal, *turns):
        """From its next call on. A turn is an answer, or lines of shell."""
        taken = self.asked().count(f"{role}/{goal}")
        for number, turn in enumerate(turns, taken + 1):
            text = turn if isinstance(turn, str) else answering(turn)
            (self.control / "turns" / f"{role}-{goal}-{number}").write_text(f"{text}\n")

    def asked(self, goal=None):
        log = self.control / "asked"
        lines = log.read_text().split() if log.exists() else []
        return [line.partition("/")[0] for line in lines if line.endswith(f"/{goal}")] if goal else lines

    def heard(self, role, goal, turn=1):
        return (self.control / "taken" / f"{role}-{goal}-{turn}" / "prompt").read_text()

    def autopilot(self, *options, code=0):
        return " ".join(self.run("autopilot", IDEA, *options, code=code).split())

    def plan(self, *options, code=0):
        return " ".join(self.run("plan", IDEA, *options, code=code).split())

    def own(self, name):
        return self.root / ".pi/projects" / SLUG / name

    def has_a_plan(self):
        """With the one task TP-001. As the plan is older than the run, the tests are audited before QA."""
        self.write(self.own("plan.md"), "# Plan\n\n## Task folders\n\n- `taskplane-tasks/TP-001-job`\n")
        self.task("TP-001")
        return self

    def mission(self, id):
        return self.landed(f"{self.about(id)['taskFolder']}/PROMPT.md")

    def question_id(self):
        return self.json("orch-status")["questions"][0]["id"]

    def standing(self):
        return self.json("orch-status")["project"]

    def phases(self):
        return [event["stage"] for event in self.events("phase_started")]

    def await_answers(self, count):
        eventually(
            lambda: [each["status"] for each in self.state()["consultations"]].count("succeeded") == count
        )


class AutopilotProject(Scripted, Project):
    pass
