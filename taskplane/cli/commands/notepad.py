"""`taskplane notepad`, which holds what workers and the operator have found out, for later tasks."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from taskplane.cli.context import current_workspace, operator, say, say_json, say_result
from taskplane.cli.help import HelpCommand
from taskplane.cli.options import AsJson, Directory
from taskplane.core.models.notepad import NOTE_KINDS, NoteKind, NotepadEntry, NotepadExcerpt, parse_note_kind
from taskplane.operations.notepad import Notepad
from taskplane.util.errors import UserError
from taskplane.util.text import shortened

notepad = typer.Typer()

BatchName = Annotated[
    str | None,
    Option("--batch", "--project", metavar="NAME", help="Only this batch or project."),
]
_KIND_HELP = "`learning`, `decision`, `issue` or `problem`."
_EMPTY = "There are no entries. Add one with `taskplane notepad add KIND TEXT`."


@notepad.callback(invoke_without_command=True)
def _notepad(
    context: typer.Context, batch: BatchName = None, as_json: AsJson = False, _directory: Directory = None
) -> None:
    """Show or change the notes that are passed on to workers."""
    if name := context.invoked_subcommand:  # Flags may come before or after the subcommand.
        context.default_map = {name: {"batch": batch, "as_json": as_json}}
    else:
        summary(batch, as_json)


@notepad.command(cls=HelpCommand)
def add(
    kind: Annotated[str, Argument(metavar="KIND", help=_KIND_HELP)],
    words: Annotated[list[str], Argument(metavar="TEXT", help="What to record.")],
    batch: BatchName = None,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Add an entry. In a lane, it belongs to the lane's task."""
    if batch == "all":
        raise UserError("an entry belongs to one batch", hint="leave out --batch, or pass an ID")
    entry = _open_notepad(batch).add(operator(), _parse_kind(kind), " ".join(words))
    say_result(as_json, entry.model_dump(), f"The {entry.kind} is in the notepad, as {entry.id}.")


@notepad.command(cls=HelpCommand)
def delete(
    id: Annotated[str, Argument(metavar="ID", help="As `notepad list` shows it.")],
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Delete an entry, so that no worker that starts later is told of it."""
    entry = _open_notepad(None).delete(operator(), id)
    say_result(as_json, entry.model_dump(), f"Deleted: {entry.one_line}")


@notepad.command("list", cls=HelpCommand)
def list_entries(
    kind: Annotated[str | None, Option("--kind", metavar="KIND", help=_KIND_HELP)] = None,
    task: Annotated[str | None, Option(metavar="ID", help="Only what its workers wrote.")] = None,
    batch: BatchName = None,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Print the entries, oldest first."""
    entries = _open_notepad(batch).read(_parse_kind(kind) if kind else None, task)
    if isinstance(entries, NotepadExcerpt):
        _show_excerpt(entries, as_json)
    elif as_json:
        say_json({"entries": [entry.model_dump() for entry in entries]})
    else:
        lines = (
            f"{entry.id}  {_timestamp(entry)}  {entry.kind:8}  {entry.author}: {entry.one_line}"
            for entry in entries
        )
        say("\n".join(lines) or ("No entry matches." if kind or task else _EMPTY))


@notepad.command(cls=HelpCommand)
def summary(batch: BatchName = None, as_json: AsJson = False, _directory: Directory = None) -> None:
    """Print the entries by kind, as Markdown. `notepad` alone does the same."""
    entries = _open_notepad(batch).read()
    if isinstance(entries, NotepadExcerpt):
        _show_excerpt(entries, as_json)
        return
    groups = {f"{kind}s": [entry for entry in entries if entry.kind == kind] for kind in NOTE_KINDS}
    document = {name: [entry.model_dump() for entry in group] for name, group in groups.items()}
    sections = [_markdown_section(name, group) for name, group in groups.items() if group]
    say_result(as_json, document, "\n\n".join(sections) or _EMPTY)


def _show_excerpt(excerpt: NotepadExcerpt, as_json: bool) -> None:
    if as_json:
        say_json({"excerpt": {"lines": excerpt.lines, "leftOut": excerpt.left_out}})
        return
    say("This is an excerpt: a node has only what this attempt was told at its start, and what it has added.")
    say("\n".join(excerpt.lines) or "It has no such entry.")
    if excerpt.left_out:
        say(f"It leaves out {excerpt.left_out}, which only the operator's machine has.")


def _markdown_section(name: str, entries: Sequence[NotepadEntry]) -> str:
    items = "\n".join(
        f"- {_timestamp(entry)}, {entry.author}: {entry.one_line} ({entry.id})" for entry in entries
    )
    return f"## {name.capitalize()} ({len(entries)})\n\n{items}"


def _timestamp(entry: NotepadEntry) -> str:
    return f"{datetime.fromtimestamp(entry.time / 1000):%Y-%m-%d %H:%M:%S}"


def _open_notepad(batch: str | None) -> Notepad:
    return Notepad(Path.cwd(), current_workspace, batch)


def _parse_kind(written: str) -> NoteKind:
    if not (kind := parse_note_kind(written)):
        raise UserError(
            f'"{shortened(written, 40)}" is not a kind of entry', hint=f"use one of: {', '.join(NOTE_KINDS)}"
        )
    return kind
