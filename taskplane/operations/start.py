"""Previewing and starting a batch. An autopilot run goes through the same preparations."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from taskplane.core.events import BatchAborted, BatchStarted, Overrides
from taskplane.core.request_validation import check_previous_finished
from taskplane.core.state.batch import BatchState
from taskplane.engine.batch_lock import batch_lock
from taskplane.engine.preflight import check_agents
from taskplane.hosts.ray.preflight import check_cluster
from taskplane.journal.store import Journal
from taskplane.operations import engine_client, new_batch_event
from taskplane.operations.batch_selection import BatchSelection, build_origins, select_batch
from taskplane.operations.caller import Caller
from taskplane.operations.requests import DETACHED_HINT, Receipt, request, send
from taskplane.operations.runs import RunReader
from taskplane.settings.loading import Settings, load_settings
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.authoring.new_task import refuse_empty_templates
from taskplane.util.errors import Problem, UserError
from taskplane.views.foreign_state_file import back_up_state_file, refuse_typescript_batch


@dataclass(frozen=True)
class BatchPreview:
    """What a new batch would run."""

    config: Config
    selection: BatchSelection
    warnings: list[Problem]
    command: str  # The arguments of `taskplane` that would start it.


def select_pending(
    workspace: Workspace, caller: Caller, targets: Sequence[str], overrides: Overrides
) -> BatchPreview:
    """Find the pending tasks that the targets name, and change nothing."""
    settings = load_settings(workspace)
    selection = select_batch(workspace, settings.config, targets, cwd=caller.cwd)
    caveats = new_batch_event.unverified_warnings(settings.config, selection.tasks)
    warnings = [*settings.warnings, *selection.warnings, *caveats]
    flags = (word for name, value in overrides if value for word in (f"--{name}", str(value)))
    return BatchPreview(settings.config, selection, warnings, shlex.join(["orch", *targets, *flags]))


def preview_batch(
    workspace: Workspace, caller: Caller, targets: Sequence[str], overrides: Overrides
) -> BatchPreview:
    """Like `select_pending`, but raise if the batch could not build on the earlier branches that it needs."""
    preview = select_pending(workspace, caller, targets, overrides)
    if needed := preview.selection.needed:
        build_origins(workspace, preview.config, None, needed, preview.command, sign=False)
    return preview


def check_could_start(workspace: Workspace, preview: BatchPreview, overrides: Overrides) -> None:
    new_batch_event.check_machine(workspace)
    check_no_unfinished_batch(workspace, None)
    refuse_empty_templates(workspace.root, preview.selection.tasks)
    check_agents(workspace, preview.config, preview.selection.tasks, overrides)
    new_batch_event.require_checks(preview.config, preview.selection.tasks)


def start_batch(
    workspace: Workspace,
    caller: Caller,
    targets: Sequence[str],
    overrides: Overrides,
    base: str | None = None,
) -> Receipt | None:
    """Start a batch in the background. Returns None if no task is pending."""
    if not targets:
        hint = "run `taskplane orch all`, or look first with `taskplane tasks`"
        raise UserError("no task is named", hint=hint)
    with batch_lock(workspace, "`taskplane orch`", caller.notify):
        if not (start := build_start_event(workspace, caller, targets, overrides, base)):
            return None
        replace_stopped_batch(workspace, caller)
        send(run := RunReader(workspace, start.batch_id), caller, start)
        if BatchState(start).awaits_baseline:
            caller.notify("The checks run on the base first. Agents start after that.")
    return Receipt(run, f"Batch {run.id} has started.", DETACHED_HINT)


def build_start_event(
    workspace: Workspace, caller: Caller, targets: Sequence[str], overrides: Overrides, base: str | None
) -> BatchStarted | None:
    """Check all that a batch needs, and return the event that starts it; None if no task is pending."""
    settings = prepare_workspace(workspace, caller)
    check_no_unfinished_batch(workspace, base)
    config = settings.config
    selection = select_batch(workspace, config, targets, base, caller.cwd)
    caller.warn([*selection.warnings, *new_batch_event.unverified_warnings(config, selection.tasks)])
    command = shlex.join(["orch", *targets, *(["--base", base] if base else ())])
    origins = build_origins(workspace, config, base, selection.needed, command, sign=config.may_sign)
    for line in selection.lines:
        caller.notify(line)
    if not selection.tasks:
        return None
    if base:
        new_batch_event.check_base(workspace, base, origins, selection)
    warn_before_batch(workspace, caller, config, overrides, base)
    with Journal.open(workspace.journal) as journal:
        return new_batch_event.new_batch(
            workspace, journal, settings, selection.tasks, overrides, origins, caller.notify
        )


def prepare_workspace(workspace: Workspace, caller: Caller) -> Settings:
    """Load the settings, clone missing repositories, and check that a lane could work in each."""
    settings = load_settings(workspace)
    caller.warn(settings.warnings)
    workspace.prepare(caller.notify)
    new_batch_event.check_machine(workspace)
    return settings


def check_no_unfinished_batch(workspace: Workspace, base: str | None) -> None:
    if not base:
        refuse_typescript_batch(workspace)
    with Journal.open(workspace.journal) as journal:
        if previous := journal.latest_batch():
            check_previous_finished(previous, engine_client.engine_pid(workspace))


def warn_before_batch(
    workspace: Workspace, caller: Caller, config: Config, overrides: Overrides, base: str | None
) -> None:
    if not base:
        caller.warn(new_batch_event.uncommitted_warnings(workspace, config))
    caller.warn(new_batch_event.signer_warnings(workspace, config))
    if address := config.cluster.effective_address(overrides.cluster):
        caller.warn(check_cluster(workspace, config, address))  # This raises if the cluster is unusable.


def replace_stopped_batch(workspace: Workspace, caller: Caller) -> None:
    """Set a foreign state file aside, and abort a batch that failing checks stopped before any work."""
    if kept := back_up_state_file(workspace):
        caller.notify(f"The earlier state file is kept as {kept}")
    with Journal.open(workspace.journal) as journal:
        previous = journal.latest_batch()
    if previous and previous.stopped_at_start:
        caller.notify(
            f"This replaces batch {previous.id}, which stopped before any work as checks failed on the base."
        )
        request(run := RunReader(workspace, previous.id), caller, BatchAborted())
        run.wait_until_idle()
        for repo, repository in run.paths.repositories.items():
            # A project's plan is in its files, and a commit that the user put on the branch stays.
            if repository.branch_tip(previous.names.orch_branch) == previous.tips.get(repo, ""):
                repository.delete_branch(previous.names.orch_branch)
