"""A journal that any release has written opens in every later one.

`format_1/journal.sql` is from real runs, and is never recorded again. `format_1/fields.txt` has each field
that a release may have stored, with the values that it takes. At a release, run this file to renew it.
There, an event goes by its type, and any other model by the name of its class: rename both together.
"""

import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

import pytest
from pydantic import TypeAdapter

from taskplane.core.events import MODELS_BY_TYPE
from taskplane.core.wanted_actions import wanted_actions
from taskplane.journal.store import EVENT, Journal
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.model import Model
from taskplane.views.report.build import batch_report
from taskplane.views.report.markdown import markdown
from taskplane.views.status import batch_status
from taskplane.worktrees.run_paths import RunPaths

pytestmark = pytest.mark.quick

FOLDER = Path(__file__).with_name("format_1")
PROJECT, BATCH = "20261230T063321", "20261230T063348"


class Field(NamedTuple):
    is_required: bool
    values: set[str]


def fields_of(schema):
    types = {model.__name__: type for type, model in MODELS_BY_TYPE.items()}
    return {
        f"{types.get(name, name)}.{key}": Field(key in model.get("required", ()), set(values_of(field)))
        for name, model in schema["$defs"].items()
        for key, field in model.get("properties", {}).items()
    }


def values_of(schema):
    match schema:
        case {"$ref": path}:
            yield path.rpartition("/")[2]
        case {"anyOf": choices} | {"oneOf": choices}:
            yield from (value for choice in choices for value in values_of(choice))
        case {"const": constant}:
            yield json.dumps(constant)
        case {"enum": constants}:
            yield from map(json.dumps, constants)
        case {"items": dict(item)}:
            yield from (f"[{value}]" for value in values_of(item))
        case {"prefixItems": items}:
            yield from (f"[{place}:{value}]" for place, item in enumerate(items) for value in values_of(item))
        case {"additionalProperties": dict(item)}:
            yield from (f"{{{value}}}" for value in values_of(item))
        case _:
            yield str(schema.get("type", "any")).replace(" ", "")


def released_fields():
    rows = map(str.split, (FOLDER / "fields.txt").read_text().splitlines())
    return {name: Field(need == "required", set(values)) for name, need, *values in rows}


def breaches(released, fields):
    """What a stored event would no longer fit."""
    owners = {name.partition(".")[0] for name in released}
    for name, old in released.items():
        if name not in fields:
            yield f"{name} is gone"
        elif lost := old.values - fields[name].values:
            yield f"{name} no longer takes {' '.join(sorted(lost))}"
    for name, new in fields.items():
        was_required = name in released and released[name].is_required
        if new.is_required and not was_required and name.partition(".")[0] in owners:
            yield f"{name} needs a default"


def test_the_events_take_all_that_a_release_has_stored():
    assert not list(breaches(released_fields(), fields_of(EVENT.json_schema())))


def test_only_a_change_that_would_break_a_journal_is_a_breach():
    def fields(**annotations):
        defaults = {name: "" for name in annotations if name.startswith("maybe")}
        model = type("Thing", (Model,), {"__annotations__": annotations, **defaults})
        return fields_of(TypeAdapter(list[model]).json_schema())

    released = fields(name=str, size=Literal["S", "M"])

    assert not list(breaches(released, fields(name=str | None, size=Literal["S", "M", "L"], maybe=str)))
    assert list(breaches(released, fields(title=str, size=Literal["S"]))) == [
        "Thing.name is gone",
        'Thing.size no longer takes "M"',
        "Thing.title needs a default",
    ]


@pytest.fixture
def workspace(tmp_path):
    """Git has none of the journal's commits, as after a collection."""
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    workspace = Workspace(tmp_path)
    workspace.runtime.mkdir(parents=True)
    with closing(sqlite3.connect(workspace.journal)) as db:
        db.executescript((FOLDER / "journal.sql").read_text())
    return workspace


def status_of(workspace, id):
    with Journal.open(workspace.journal) as journal:
        batch = journal.batch(id)
        assert not wanted_actions(batch) and not journal.active_run_ids()
    return batch_status(batch, RunPaths.of(workspace, batch), None)


def test_a_stored_batch_replays_to_its_status(workspace):
    status = status_of(workspace, BATCH)

    assert (status.phase, status.cost_usd, status.verified, status.questions) == ("failed", 0.25, True, [])
    assert {task.task_id: (task.status, task.attempts) for task in status.all_items} == {
        "TP-1": ("succeeded", 1),
        "TP-2": ("succeeded", 2),
        "TP-3": ("succeeded", 1),
        "TP-4": ("succeeded", 5),
        "TP-5": ("failed", 3),
        "TP-6": ("blocked", 0),
        "TP-7": ("succeeded", 2),
        "TP-8": ("skipped", 1),
        "TP-9": ("failed", 1),
        "reject-TP-9": ("succeeded", 0),
        "sync": ("succeeded", 0),
    }


def test_a_stored_batch_replays_to_its_report(workspace):
    report = batch_report(workspace, BATCH, lambda: None)
    tasks = {task.task_id: task for task in report.tasks}

    assert [review.verdict for review in tasks["TP-3"].reviews] == ["APPROVE", "REVISE", "APPROVE"]
    assert {id: task.retries for id, task in tasks.items() if task.retries} == {
        "TP-4": 3,
        "TP-5": 1,
        "TP-7": 1,
    }
    assert [(each.by, each.remedy) for each in report.recoveries if each.task_id == "TP-4"] == [
        ("playbook", "restart"),
        ("playbook", "guide"),
        ("supervisor", "restart"),
        ("playbook", "fail"),
        ("operator", "restart"),
    ]
    assert {each.role: each.usage.calls for each in report.roles} == {
        "worker": 15,
        "merger": 1,
        "reviewer": 3,
        "supervisor": 2,
    }
    text = markdown(report)
    for words in ("5 of 9 tasks landed", "the merger resolved app", "Off by one", "It loses data"):
        assert words in text


def test_a_stored_project_replays_to_its_end(workspace):
    status = status_of(workspace, PROJECT)

    assert (status.phase, status.succeeded_tasks, bool(status.integrated_at)) == ("completed", 2, True)
    assert [phase.state for phase in status.project.phases] == ["passed"] * 5
    assert batch_report(workspace, PROJECT, lambda: None).result.validated


if __name__ == "__main__":
    now = fields_of(EVENT.json_schema())
    assert not list(breaches(released_fields(), now))
    lines = (
        " ".join([name, "required" if field.is_required else "optional", *sorted(field.values)])
        for name, field in sorted(now.items())
    )
    (FOLDER / "fields.txt").write_text("\n".join(lines) + "\n")
