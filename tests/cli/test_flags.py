"""Flags whose effect shows with no engine."""

import threading
import webbrowser
from pathlib import Path

import pytest
import uvicorn
from jsonschema import Draft202012Validator
from support import fixtures
from support.cli_inventory import commands
from support.simulation import Simulation, task

from taskplane.journal.store import Journal
from taskplane.settings.workspace.layout import Workspace

pytestmark = pytest.mark.quick
project = fixtures.in_process_project


def test_every_command_can_be_started_in_another_folder(project, monkeypatch):
    project.configure({"orchestrator": {"orchestrator": {"maxLanes": 17}}})
    for words in (["-C", str(project.root), "config"], ["config", "-C", str(project.root)]):
        monkeypatch.chdir(project.programs)
        assert "maxLanes = 17" in project.run(*words, "maxLanes").out

    for name, command in commands().items():
        monkeypatch.chdir(project.programs)
        command.make_context(name, ["-C", str(project.root)], resilient_parsing=True)
        assert Path.cwd() == project.root, name


def test_the_version_is_a_flag_too(project):
    assert project.run("--version").out == project.run("version").out != ""


@pytest.mark.parametrize("flag", ["--deliberate", "--interactive", "--architect=shell"])
def test_a_review_refuses_the_flags_that_it_would_ignore(project, flag):
    done = project.run("plan", "--review", str(project.write("plan.md", "A plan")), flag)

    assert done.code == 2 and "--review only asks the critic" in done.err


def test_the_schema_that_is_printed_tells_a_good_config_from_a_bad_one(project):
    schema = Draft202012Validator(project.run("config", "--schema").json)
    configs = [{"orchestrator": {"orchestrator": {"maxLanes": lanes}}} for lanes in (2, "many")]
    assert list(map(schema.is_valid, configs)) == [True, False]


def test_the_notepad_of_an_earlier_batch_is_written_and_read_by_its_name(project):
    workspace, (start, *_) = Workspace(project.root), Simulation(task("A-1")).journal
    workspace.runtime.mkdir(parents=True)
    with Journal.open(workspace.journal, write=True) as journal:
        for id in ("earlier", "later"):
            journal.append(id, [start.model_copy(update={"batch_id": id})])

    entry = project.run("notepad", "add", "decision", "Use tabs", "--batch", "earlier", "--json").json

    assert (entry["batchId"], entry["text"]) == ("earlier", "Use tabs")
    assert project.run("notepad", "summary", "--batch", "earlier", "--json").json["decisions"] == [entry]
    for words in (["notepad"], ["notepad", "summary"], ["notepad", "list"]):
        assert "Use tabs" in project.run(*words, "--batch", "earlier").out
        assert "Use tabs" not in project.run(*words, "--batch", "later").out


@pytest.mark.parametrize(("flags", "browsers"), [([], 1), (["--no-open"], 0)])
def test_the_dashboard_opens_a_browser_unless_told_not_to(project, monkeypatch, flags, browsers):
    opened, earlier = [], set(threading.enumerate())
    monkeypatch.setattr(webbrowser, "open", opened.append)
    monkeypatch.setattr(uvicorn.Server, "run", lambda _, sockets: sockets[0].close())

    assert project.run("dashboard", "--port", "0", *flags).code == 0

    for thread in set(threading.enumerate()) - earlier:
        thread.join()
    assert len(opened) == browsers
