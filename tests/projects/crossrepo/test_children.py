import json

from support import fixtures
from support.autopilot_project import APPROVE, SLUG, answering, verdict
from support.crossrepo_project import CHANGE, about, asking, child, contract
from support.project import eventually
from support.terminal import Pane

project = fixtures.crossrepo


def first_call(does):
    return f'if [ "$CALL" = 1 ]; then {does}; else implement; fi'


def test_a_package_may_break_one_that_is_yet_to_be_changed_and_not_one_that_has_landed(project):
    ui, app = "web:packages/ui", "web:packages/app"
    fits = "test ! -e ../ui/greeting.txt || test -e greeting.txt"
    last = child("web", after=[app], test="true")
    project.has_children(
        child(ui), child(app, after=[ui], test=fits, build="sh build.sh"), last, contracts=[]
    )
    project.configure(failure={"maxRetries": 0})
    project.works("AP-002", "echo test ! -e ../../greeting.txt > packages/app/build.sh; implement")

    said = project.hands_off(code=1)

    assert project.statuses() == {"AP-001": "succeeded", "AP-002": "succeeded", "AP-003": "failed"}
    assert "sh build.sh" in said
    assert ["cd ./packages/app" in project.prompt(id) for id in ("AP-001", "AP-003")] == [False, True]


def test_what_a_sibling_has_broken_is_not_excused_by_a_later_baseline(project):
    ui, app = "web:packages/ui", "web:packages/app"
    project.has_children(child(ui), child(app, after=[ui], test="test ! -e ../ui/greeting.txt"), contracts=[])
    project.configure(failure={"maxRetries": 0})
    project.hands_off(code=1)

    project.configure(failure={"maxRetries": 0}, merge={"verify": ["true"]})
    project.autopilot(code=1)

    assert len(project.events("baseline_checked")) > 1
    assert project.statuses() == {"AP-001": "succeeded", "AP-002": "failed"}


def test_copies_of_a_contract_land_where_they_are_ignored_or_protected_and_go_on_from_older_ones(project):
    project.write("api/.gitignore", "contracts/\n")
    project.write("web/contracts/greeting.md", "# Contract: greeting\n\n- **Version:** 4\n")
    project.commit()

    project.hands_off(outOfScope=["*.json"])

    assert "Hello" in project.file_on("taskplane/add-a-greeting", "api/contracts/greeting.example.json")
    assert "**Version:** 5" in project.on_orch("web/contracts/greeting.md")
    assert sorted(project.calls()) == ["AP-001", "AP-002"]


def test_a_contract_changes_in_mid_run(project):
    """api has landed, ui is at work, app asks, and web waits for api's follow-up and for app."""
    ui, app = "web:packages/ui", "web:packages/app"
    children = child("api"), child(ui), child(app), child("web", after=["api", app])
    project.has_children(*children, contracts=[contract(consumers=[ui, app])])
    project.works("AP-002", first_call("implement; hold"))
    project.works("AP-003", first_call(f"hold; {asking('In which language?')}"))
    misfit = CHANGE | {"contract": CHANGE["contract"] | {"files": {"greeting.example.json": {"text": 1}}}}
    project.says("coordinator", about("settle", app), misfit, CHANGE)
    project.configure(lanes={"maxLanes": 4})
    project.hands_off("--detach")
    project.await_holding("AP-002", "AP-003")
    project.await_status("AP-001", "succeeded")

    project.release("AP-003")
    eventually(lambda: project.statuses().get("AP-005") == "succeeded")
    project.release("AP-002")
    project.run("orch-wait")

    assert "does not fit greeting.schema.json" in project.heard("coordinator", about("settle", app), 2)
    assert "**Version:** 2" in project.own("contracts/greeting.md").read_text()
    for folder in ("api", "web/packages/ui", "web/packages/app"):
        assert json.loads(project.on_orch(f"{folder}/greeting.txt"))["language"] == "en"
    assert "changed the contract greeting to version 2" in project.prompt("AP-002", 2)
    assert "It has a language too." in project.prompt("AP-005") and project.merges()["api"] == [
        "AP-001",
        "AP-005",
    ]
    assert sorted(project.calls("tester")) == [f"AP-00{number}" for number in range(1, 6)]
    assert project.calls().index("AP-004") > project.calls().index("AP-005")


def test_the_coordinator_answers_from_the_spec_or_records_an_assumption(project):
    project.env["GREETER_API_KEY"] = "hunter2-hunter2-hunter2"
    project.works("AP-001", first_call(asking("Whom do we greet?")))
    project.works("AP-002", first_call(asking("Is the key hunter2-hunter2-hunter2 right?")))
    project.says(
        "coordinator", about("settle", "api"), {"answer": "The user.", "quote": "Greet the user by name"}
    )
    made_up = {"answer": "Use none.", "quote": "No key is ever used", "reason": "The service is public."}
    project.says("coordinator", about("settle", "web"), made_up)

    project.hands_off()

    settled = {each["inquiry"]["child"]: each for each in project.events("question_settled")}
    assert settled["api"]["quote"] == "Greet the user by name"
    assert (settled["web"]["quote"], settled["web"]["why"]) == ("", "The service is public.")
    assert settled["web"]["inquiry"]["question"] == "Is the key [redacted] right?"
    assert "Use none." in project.prompt("AP-002", 2).partition("What the coordinator has settled")[2]
    assert not project.events("task_held")
    assert not any(
        b"hunter2" in file.read_bytes() for file in (project.root / ".pi").rglob("*") if file.is_file()
    )


def test_a_child_gets_retries_and_a_guided_attempt_and_then_the_operators_guidance(project):
    project.has_children(child("api"), child("web", after=["api"]), child("plans", test="true"))
    project.configure(failure={"maxRetries": 1})
    project.works(
        "AP-001", first_call("implement; echo wrong > greeting.txt; echo '{}' > contracts/greeting.md")
    )
    project.script("AP-001", "verdict REVISE 'It greets nobody'", "tester")
    project.script("AP-001", "advise 'It misreads the spec' 'Greet by name'", "supervisor")

    said = project.hands_off(code=1)

    assert project.statuses() == {"AP-001": "failed", "AP-002": "blocked", "AP-003": "succeeded"}
    assert project.calls().count("AP-001") == 3 and project.calls("tester").count("AP-001") == 2
    assert "make test" in project.prompt("AP-001", 2) and "contracts/greeting.md" in project.prompt(
        "AP-001", 2
    )
    assert "Greet by name" in project.prompt("AP-001", 3) and "It greets nobody" in project.prompt(
        "AP-001", 3
    )
    assert "It greets nobody" in said and not project.events("question_asked")
    assert "web has neither failed nor landed" in project.autopilot("--guidance", "web=Hurry", code=2)

    project.script("AP-001", "verdict APPROVE", "tester")
    project.run("clean", SLUG)
    assert "damaged" not in project.autopilot("--guidance", "API=Say a=b to all")

    assert "Say a=b to all" in project.prompt("AP-001", 4) and project.calls().count("AP-003") == 1
    assert set(project.statuses().values()) == {"succeeded"}


def test_a_terminal_shows_each_failure_and_asks_for_guidance(project):
    project.has_children(child("api"), contracts=[])
    project.configure(failure={"maxRetries": 0})
    project.works("AP-001", first_call("exit 7"))
    project.hands_off(code=1)

    pane = Pane(project, "autopilot", SLUG, height=100)
    pane.shows(f"Continue {SLUG}")
    pane.keys("Enter")
    pane.shows("api has failed:", "Your guidance for api")
    pane.keys("Greet by name", "Enter")

    pane.shows("exit 0")
    assert "Greet by name" in project.prompt("AP-001", 2)


def test_extensions_advise_and_none_of_their_failures_stops_anything(project):
    extensions = {
        "style": {"at": "pre-spec", "command": "echo Prefer short words"},
        "lost": {"at": "pre-spec", "role": "nobody"},
        "size": {
            "at": "post-plan",
            "command": 'echo "$TASKPLANE_CHILD: $(grep -c Criterion "$TASKPLANE_PLAN")"',
        },
        "risks": {"at": "post-plan", "role": "security-auditor"},
        "mess": {"at": "post-test", "command": "echo x > left-behind; echo Too slow; exit 3"},
        "docs": {"at": "post-test", "role": "doc-writer"},
        "audit": {"at": "post-run", "role": "auditor"},
    }
    config = project.root / ".pi/taskplane-config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"extensions": extensions}))
    project.write(".pi/agents/auditor.md", "Look for what is missing.\n")
    project.has_children(child("api"), contracts=[])
    project.says("security-auditor", about("post-plan", "api"), verdict("REJECT", "Escape the name"))
    project.script("AP-001", "exit 1", "doc-writer")
    project.script("", answering(verdict("REVISE", "No changelog")), "auditor")

    project.hands_off()

    events = project.events("extension_ran") + project.events("extension_reported")
    said = {each["advisory"]["name"]: each["advisory"] for each in events}
    assert len(events) == len(said) == len(extensions)
    assert {name for name, each in said.items() if each["hasFailed"]} == {"lost", "mess", "docs"}
    assert "Prefer short words" in project.heard("analyst", "intake")
    assert "api: 1" in project.prompt("AP-001") and "Escape the name" in project.prompt("AP-001")
    assert "Too slow" in said["mess"]["text"] and "No changelog" in said["audit"]["text"]
    assert project.on_orch("api/greeting.txt") and not project.on_orch("api/left-behind")


def test_qa_and_validation_follow_and_each_fix_goes_where_its_check_failed(project):
    project.write("web/Makefile", "test:\n\t@true\nlint:\n\t@test ! -e greeting.txt || test -e linted\n")
    project.commit()
    heads = project.heads()
    project.script("AP-003", "touch linted; tick")
    project.says("reviewer", "validate", verdict("REVISE", "A typo"), APPROVE)

    project.autopilot(*project.answers())

    assert project.merges()["api"] == ["AP-001", "AP-004"] and project.merges()["web"] == ["AP-002", "AP-003"]
    review = project.heard("reviewer", "validate")
    assert "contract_test.sh" in review and "linted" in review and project.heads() == heads
