"""`taskplane notepad`: what workers and the operator have found out, for those who come later."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from taskplane.cli.context import AsJson, Directory, current_workspace, say, say_aside, say_json
from taskplane.core.events import OPERATOR, NoteAdded
from taskplane.core.models.notepad import (
    KINDS,
    MAX_NOTE_LENGTH,
    NoteKind,
    NotepadEntry,
    NotepadExcerpt,
    kind_named,
)
from taskplane.engine.client import signed
from taskplane.journal.queries import WORKER, entry_of, notepad_entries, sharing_notepad
from taskplane.journal.store import Journal
from taskplane.runner.notepad import AT_HOME, NodeNotepad
from taskplane.runner.worktree_owner import WorktreeOwner
from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.clock import now
from taskplane.util.errors import UserError
from taskplane.util.redaction import learn_secrets, redacted
from taskplane.util.text import printable

notepad = typer.Typer()

BatchName = Annotated[
    str | None,
    typer.Option("--batch", "--project", metavar="NAME", help="A batch's ID, a project's name, or `all`."),
]
_KIND_HELP = "`learning`, `decision`, `issue` or `problem`."
_EMPTY = "There are no entries. Add one with `taskplane notepad add KIND TEXT`."


@notepad.callback(invoke_without_command=True)
def _alone(
    context: typer.Context, batch: BatchName = None, as_json: AsJson = False, _directory: Directory = None
) -> None:
    """Add to the learnings, decisions, issues and problems that later tasks are told of, or sum them up."""
    if name := context.invoked_subcommand:  # Flags count on either side of its name.
        context.default_map = {name: {"batch": batch, "as_json": as_json}}
    else:
        summary(batch, as_json)


@notepad.command()
def add(
    kind: Annotated[str, typer.Argument(metavar="KIND", help=_KIND_HELP)],
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="What to record.")],
    batch: BatchName = None,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Add an entry. In a lane, it is that of the lane's task."""
    if batch == "all":
        raise UserError("an entry belongs to one batch", hint="leave out --batch, or pass an ID")
    lane = _lane()
    text = _text(lane.portable(" ".join(words)) if lane else " ".join(words))
    if on_node := _on_node(lane, batch):
        entry = on_node.add(_kind(kind), text)
    else:
        entry = _add_to_journal(lane, batch, _kind(kind), text)
    if as_json:
        say_json(entry.model_dump())
    else:
        say(f"The {entry.kind} is in the notepad of {entry.batch_id}.")


def _add_to_journal(
    lane: "WorktreeOwner | None", batch: str | None, kind: "NoteKind", text: str
) -> "NotepadEntry":

    workspace, runs = _place(lane, batch)
    if not (run := lane.batch_id if lane and not batch else next(reversed(runs), None)):
        raise UserError(
            f"no batch has run in {workspace.root}, and a notepad belongs to one",
            hint="start one with `taskplane orch all`, or write it in .pi/agents/task-worker.md",
        )
    by, task_id = (WORKER, lane.task_id) if lane else (OPERATOR, None)
    note = signed(NoteAdded(time=now(), kind=kind, text=text, by=by, task_id=task_id))
    # Not through the engine: if none runs, one would start, and resume the batch in a worker's environment.
    with Journal.open(workspace.journal, write=True) as journal:
        journal.append(run, [note])
    return entry_of(run, note)


@notepad.command("list")
def list_entries(
    kind: Annotated[str | None, typer.Option("--kind", metavar="KIND", help=_KIND_HELP)] = None,
    task: Annotated[str | None, typer.Option(metavar="ID", help="Only what its workers wrote.")] = None,
    batch: BatchName = None,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Print the entries, oldest first."""
    wanted, lane = _kind(kind) if kind else None, _lane()
    if on_node := _on_node(lane, batch):
        _show_excerpt(on_node.excerpt(wanted, task), as_json)
        return
    entries = [
        entry
        for entry in _entries(lane, batch)
        if (not wanted or entry.kind == wanted) and (not task or entry.author.upper() == task.upper())
    ]
    if as_json:
        say_json({"entries": [entry.model_dump() for entry in entries]})
    else:
        lines = (f"{_time(entry)}  {entry.kind:8}  {entry.author}: {entry.words}" for entry in entries)
        say("\n".join(lines) or ("No entry matches." if kind or task else _EMPTY))


@notepad.command()
def summary(batch: BatchName = None, as_json: AsJson = False, _directory: Directory = None) -> None:
    """Print the entries by kind, as Markdown. `notepad` alone does the same."""

    if on_node := _on_node(lane := _lane(), batch):
        _show_excerpt(on_node.excerpt(None, None), as_json)
        return
    entries = _entries(lane, batch)
    groups = {f"{kind}s": [entry for entry in entries if entry.kind == kind] for kind in KINDS}
    if as_json:
        say_json({name: [entry.model_dump() for entry in group] for name, group in groups.items()})
    else:
        say("\n\n".join("\n".join(_section(*each)) for each in groups.items() if each[1]) or _EMPTY)


def _show_excerpt(excerpt: "NotepadExcerpt", as_json: bool) -> None:
    if as_json:
        say_json({"excerpt": excerpt.model_dump()})
        return
    say("This is an excerpt: a node has only what this attempt was told at its start, and what it has added.")
    say("\n".join(excerpt.lines) or "It has no such entry.")
    if excerpt.left_out:
        say(f"It leaves out {excerpt.left_out}, which only the operator's machine has.")


def _section(name: str, entries: Sequence["NotepadEntry"]) -> Iterator[str]:
    yield f"## {name.capitalize()} ({len(entries)})\n"
    yield from (f"- {_time(entry)}, {entry.author}: {entry.words}" for entry in entries)


def _time(entry: "NotepadEntry") -> str:
    return f"{datetime.fromtimestamp(entry.time / 1000):%Y-%m-%d %H:%M:%S}"


def _entries(lane: "WorktreeOwner | None", batch: str | None) -> list["NotepadEntry"]:

    workspace, runs = _place(lane, batch)
    with Journal.open(workspace.journal) as journal:
        return notepad_entries(journal, runs)


def _lane() -> "WorktreeOwner | None":
    """That in which the command is run."""

    if lane := WorktreeOwner.around(Path.cwd()):
        learn_secrets(lane.brought)
    return lane


def _on_node(lane: "WorktreeOwner | None", batch: str | None) -> "NodeNotepad | None":

    if not (lane and lane.remote_lane):
        return None
    if batch not in (None, lane.batch_id):
        raise UserError("a node knows only its lane's batch", hint=f"leave out --batch, or {AT_HOME}")
    return NodeNotepad(lane.remote_lane, lane.task_id)


def _place(lane: "WorktreeOwner | None", batch: str | None) -> tuple[Workspace, list[str]]:
    """The project, and the runs that are meant."""

    workspace = Workspace(lane.root) if lane else current_workspace()
    with Journal.open(workspace.journal) as journal:
        ids, name = journal.run_ids(), batch or (lane.batch_id if lane else journal.current_id())
        if name is None or name == "all":
            return workspace, ids
        runs = sharing_notepad(journal, name) if name in ids else journal.project_ids(name)
    if not runs:
        raise UserError(f"no batch or project is called {name}", hint="see `taskplane history`")
    return workspace, runs


def _kind(written: str) -> "NoteKind":

    if not (kind := kind_named(written)):
        raise UserError(f'"{written[:40]}" is no kind of entry', hint=f"use one of: {', '.join(KINDS)}")
    return kind


def _text(typed: str) -> str:

    if not 0 < len(text := redacted(typed).strip()) <= MAX_NOTE_LENGTH:
        raise UserError(
            f"an entry must have 1 to {MAX_NOTE_LENGTH} characters, and this has {len(text)}",
            hint="for more, add several, or name a file",
        )
    if text != printable(typed).strip():
        say_aside("warning: a secret is left out of the entry; name its variable instead")
    return text
