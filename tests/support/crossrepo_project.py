"""A workspace whose project has children. `api` produces the contract `greeting`, and `web` consumes it.

A role's turns for one child are under the goal that `about` gives. A child's worker runs `implement`.
"""

import json
import shlex

from support import gh
from support.autopilot_project import SLUG, UNCHECKED, Scripted, analysis, draft, draft_task
from support.workspace import Workspace

SCHEMA = {"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}}
# Each child's test passes once its code is there and agrees with its copy of the example.
TEST = "if [ -e contract_test.sh ]; then sh contract_test.sh; fi"
CHANGE = {
    "answer": "Add the language.",
    "reason": "The client cannot tell it otherwise.",
    "contract": {
        "name": "greeting",
        "summary": "It has a language too.",
        "files": {"greeting.example.json": {"text": "Hello", "language": "en"}},
    },
}
UI, APP = "web:packages/ui", "web:packages/app"
DRAFTS = {"completion": "draft-pr"}
REVIEWS = {
    "api": f"api/.worktrees/review-{SLUG}-api",
    UI: f"web/.worktrees/review-{SLUG}-web-packages-ui",
    APP: f"web/.worktrees/review-{SLUG}-web-packages-app",
}
IMPLEMENT = """
implement() {
    folder=$(echo "$TASKPLANE_CHILD:." | cut -d: -f2)
    { cat "$folder"/contracts/*.example.json 2>/dev/null || echo Hi; } > "$folder/greeting.txt"
    if grep -q "^### greeting, version" "$PROMPT"; then
        echo 'cmp contracts/greeting.example.json greeting.txt' > "$folder/contract_test.sh"
    fi
    tick
}
"""


def child(name, after=(), **more):
    return {"name": name, "criteria": [f"{name} greets"], "dependsOn": list(after), **more}


def contract(producer="api", consumers=("web",), example=None):
    files = {"greeting.schema.json": SCHEMA, "greeting.example.json": example or {"text": "Hello"}}
    meaning = "The text is never empty."
    return {
        "name": "greeting",
        "producer": producer,
        "consumers": consumers,
        "meaning": meaning,
        "files": files,
    }


def outlined(*children, contracts=None, clarity=0.95, **more):
    children = children or (child("api"), child("web"))
    outline = {"children": children, "contracts": [contract()] if contracts is None else contracts, **more}
    return analysis(clarity, outline=outline)


def child_plan(name, **more):
    folder = f"{name.partition(':')[2]}/".lstrip("/")
    task = draft_task(name, title=f"Greet in {name}", fileScope=[f"{folder}greeting.txt"])
    own = {
        "covers": [{"criterion": 1, "by": "greeting.txt"}],
        "contractTests": {"greeting": f"{folder}contract_test.sh"},
    }
    return draft(task, **own | more)


def about(goal, name):
    return f"{goal}@{name.replace('/', '-')}"


class CrossRepoProject(Scripted, Workspace):
    def prepare(self):
        for folder in ("api", "web", "web/packages/ui", "web/packages/app"):
            self.write(f"{folder}/Makefile", f"test:\n\t@{TEST}\n")
        super().prepare()
        self.configure()
        self.has_children()
        return self

    def script_agents(self):
        super().script_agents()
        for number in range(1, 10):
            self.works(f"AP-00{number}", 'if [ "$TASKPLANE_CHILD" ]; then implement; else work; tick; fi')
            self.works(f"TP-00{number}", "implement")

    def works(self, id, does):
        self.script(id, IMPLEMENT + does)
        self.script(id, "verdict APPROVE", "tester")

    def has_children(self, *children, **more):
        """The analyst names them, and each planner's first plan passes. Their tasks are AP-001 and on."""
        said = outlined(*children, **more)
        for goal in ("intake", "interview"):
            self.says("analyst", goal, said)
        for each in said["outline"]["children"]:
            self.says("planner", about("draft", each["name"]), child_plan(each["name"]))

    def has_remotes(self):
        gh.install(self)
        for repo in ("api", "web"):
            self.git("clone", "-q", "--bare", repo, self.scratch / repo)
            self.git("-C", repo, "remote", "add", "origin", self.scratch / repo)

    def answers(self, **answers):
        (file := self.scratch / "answers.yaml").write_text(json.dumps(answers))
        return "--answers", str(file)

    def hands_off(self, *options, code=0, **answers):
        """Without the last two phases, which are those of any project."""
        return self.autopilot(*self.answers(**answers), *UNCHECKED, *options, code=code)

    def on_orch(self, path):
        return self.file_on(self.state()["orchBranch"], path)

    def summary(self):
        return self.own("summary.md").read_text()

    def row(self, name):
        """The child's cells in the summary's table."""
        (found,) = (each for each in self.summary().splitlines() if each.startswith(f"| `{name}`"))
        return [cell.strip() for cell in found.split("|")[2:-1]]


def asking(question):
    return f"answer {shlex.quote(json.dumps({'question': question}))}"
