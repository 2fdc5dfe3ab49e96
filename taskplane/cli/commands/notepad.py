"""`taskplane notepad`: what workers and the operator have found out, for those who come later."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from taskplane.cli.context import AsJson, Directory, current_workspace, operator, say, say_json
from taskplane.core.models.notepad import (
    KINDS,
    NoteKind,
    NotepadEntry,
    NotepadExcerpt,
    kind_named,
)
from taskplane.operations.notepad import RunNotepad
from taskplane.util.errors import UserError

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
    entry = _open(batch).add(operator(), _kind(kind), " ".join(words))
    if as_json:
        say_json(entry.model_dump())
    else:
        say(f"The {entry.kind} is in the notepad of {entry.batch_id}.")


@notepad.command("list")
def list_entries(
    kind: Annotated[str | None, typer.Option("--kind", metavar="KIND", help=_KIND_HELP)] = None,
    task: Annotated[str | None, typer.Option(metavar="ID", help="Only what its workers wrote.")] = None,
    batch: BatchName = None,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Print the entries, oldest first."""
    entries = _open(batch).read(_kind(kind) if kind else None, task)
    if isinstance(entries, NotepadExcerpt):
        _show_excerpt(entries, as_json)
        return
    if as_json:
        say_json({"entries": [entry.model_dump() for entry in entries]})
    else:
        lines = (f"{_time(entry)}  {entry.kind:8}  {entry.author}: {entry.words}" for entry in entries)
        say("\n".join(lines) or ("No entry matches." if kind or task else _EMPTY))


@notepad.command()
def summary(batch: BatchName = None, as_json: AsJson = False, _directory: Directory = None) -> None:
    """Print the entries by kind, as Markdown. `notepad` alone does the same."""
    entries = _open(batch).read()
    if isinstance(entries, NotepadExcerpt):
        _show_excerpt(entries, as_json)
        return
    groups = {f"{kind}s": [entry for entry in entries if entry.kind == kind] for kind in KINDS}
    if as_json:
        say_json({name: [entry.model_dump() for entry in group] for name, group in groups.items()})
    else:
        say("\n\n".join("\n".join(_section(*each)) for each in groups.items() if each[1]) or _EMPTY)


def _show_excerpt(excerpt: NotepadExcerpt, as_json: bool) -> None:
    if as_json:
        say_json({"excerpt": {"lines": excerpt.lines, "leftOut": excerpt.left_out}})
        return
    say("This is an excerpt: a node has only what this attempt was told at its start, and what it has added.")
    say("\n".join(excerpt.lines) or "It has no such entry.")
    if excerpt.left_out:
        say(f"It leaves out {excerpt.left_out}, which only the operator's machine has.")


def _section(name: str, entries: Sequence[NotepadEntry]) -> Iterator[str]:
    yield f"## {name.capitalize()} ({len(entries)})\n"
    yield from (f"- {_time(entry)}, {entry.author}: {entry.words}" for entry in entries)


def _time(entry: NotepadEntry) -> str:
    return f"{datetime.fromtimestamp(entry.time / 1000):%Y-%m-%d %H:%M:%S}"


def _open(batch: str | None) -> RunNotepad:
    return RunNotepad(Path.cwd(), current_workspace, batch)


def _kind(written: str) -> NoteKind:

    if not (kind := kind_named(written)):
        raise UserError(f'"{written[:40]}" is no kind of entry', hint=f"use one of: {', '.join(KINDS)}")
    return kind
