"""Protects the TypeScript Taskplane's state file, which is named like ours and is a batch's only record."""

from pathlib import Path

from pydantic import ValidationError

from taskplane.settings.workspace.layout import Workspace
from taskplane.util.clock import now
from taskplane.util.errors import UserError
from taskplane.util.model import Model
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import present_repositories


class TypeScriptState(Model):
    batch_id: str
    phase: str | None = None
    orch_branch: str | None = None
    engine_pid: int | None = None  # Only our own state file has this key.


def read_typescript_state(workspace: Workspace) -> TypeScriptState | None:
    try:
        text = workspace.state_file.read_text("utf-8-sig", errors="replace")
        state = TypeScriptState.model_validate_json(text)
    except (OSError, ValidationError):
        return None
    return None if "engine_pid" in state.model_fields_set else state


def refuse_typescript_batch(workspace: Workspace) -> None:
    if not (state := read_typescript_state(workspace)) or state.phase == "completed":
        return
    everywhere = (repo.branches("") for repo in present_repositories(workspace).values())
    branches = sorted({name for names in everywhere for name in names if state.batch_id in name})
    choices = "`taskplane orch all --base HEAD` starts without its work"
    if state.orch_branch in branches:
        choices = f"`taskplane orch all --base {state.orch_branch}` continues from what it merged; {choices}"
    raise UserError(
        f"{workspace.state_file} holds the TypeScript Taskplane's unfinished batch {state.batch_id}\n"
        f"its branches: {listed(branches, most=50) or 'none'}",
        hint=f"finish it there, or: {choices}. Its file is kept.",
    )


def back_up_state_file(workspace: Workspace) -> Path | None:
    """Move aside a state file that no journal could rebuild, and return its new path."""
    if workspace.state_file.exists() and (not workspace.journal.exists() or read_typescript_state(workspace)):
        return workspace.state_file.rename(f"{workspace.state_file}.{now()}")
    return None
