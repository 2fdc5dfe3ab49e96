import json

from support import fixtures
from support.autopilot_project import IDEA, SLUG, UNCHECKED
from support.crossrepo_project import child, contract, outlined
from support.project import eventually
from support.terminal import Pane

project = fixtures.crossrepo


def test_the_rounds_take_defaults_and_changes_and_then_nothing_is_asked(project):
    first = outlined() | {"question": "Which language?", "recommended": "English"}
    with_ui = outlined(
        child("api"), child("web:packages/ui"), contracts=[contract(consumers=["web:packages/ui"])]
    )
    project.has_children(child("api"), child("web:packages/ui"))
    project.write("web/packages/ui/package.json", json.dumps({"scripts": {"build": "true"}}))
    project.write("web/packages/ui/Makefile", "build:\n\t@true\ntest:\n\t@true\n")
    project.commit()
    (project.control / "turns/analyst-interview-1").unlink()
    project.says("analyst", "interview", first, outlined(), with_ui)
    pane = Pane(project, "autopilot", IDEA, *UNCHECKED, height=400)

    def answer(shown, *keys):
        pane.shows(shown)
        eventually(lambda: pane.screen().rstrip().endswith(":"))
        pane.keys(*keys, "Enter")

    answer("which is: English")
    answer("Is this the goal?", "y")
    answer("Not chosen: plans, web:packages/app, web:packages/ui", "only the ui package of web")
    answer("Not chosen: plans, web, web:packages/app")
    answer("web:packages/ui: build `make build`, test `make test`")
    answer("greeting, from api to web:packages/ui")
    answer("api starts at once")
    answer("1. api greets")
    answer("web:packages/ui: taskplane/add-a-greeting-ui")
    answer("Is this what must not change?")
    answer("staged (recommended)")
    pane.shows("you may edit it")
    draft = project.own("spec-draft.md")
    draft.write_text(draft.read_text().replace("1. api greets", "1. api greets in English"))
    answer("Completion: staged")

    pane.shows("exit 0")
    assert "Which language?\n    The operator: English" in project.heard("analyst", "interview", 2)
    assert "only the ui package of web" in project.heard("analyst", "interview", 3)
    assert "1. api greets in English" in project.prompt("AP-001", role="tester") and not draft.exists()
    assert len(project.events("operator_asked")) == 12 and not project.events("question_asked")
    assert project.on_orch("web/packages/ui/contracts/greeting.example.json")


def test_a_repository_is_added_by_its_path_and_gets_a_child(project):
    project.git("clone", "-q", "api", project.scratch / "Billing service")
    project.has_children(child("api"), contracts=[])
    project.autopilot(*UNCHECKED, code=3)

    def reply(*words, code=3):
        project.run("orch-answer", project.question_id(), *words)
        return project.run("orch-wait", code=code)

    reply("accept")
    assert "does not list" in reply("change", 'It also needs "../Billing service".')
    project.has_children(child("api"), child("billing-service"), contracts=[])
    reply("add")
    assert "billing-service: build" in project.heard("analyst", "interview", 2)
    while "Is it right?" not in project.json("orch-status")["questions"][0]["why"]:
        reply("1")
    reply("accept", code=0)

    assert project.statuses() == {"AP-001": "succeeded", "AP-002": "succeeded"}
    assert project.git("-C", "../Billing service", "show", f"taskplane/{SLUG}:greeting.txt") == "Hi"
    assert "../Billing service" in (project.root / ".pi/taskplane-workspace.yaml").read_text()
