"""Telling the user that the watchdog has stopped restarting the engine."""

from taskplane.engine.log import log
from taskplane.engine.notifier import Notification, notification_about, run_notify_command
from taskplane.journal.store import Journal
from taskplane.settings.loading import load_settings
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.files import replace_text
from taskplane.views.status import batch_status
from taskplane.worktrees.run_paths import RunPaths


def report_repeated_crashes(workspace: Workspace) -> None:
    log.error("the engine keeps crashing, and is not restarted again")
    message = (
        f"The engine keeps crashing, so nothing lands. The traceback, if any, is in {workspace.engine_log}. "
        "Run `taskplane orch-resume` to try again."
    )
    try:
        with Journal.open(workspace.journal) as journal:
            batch = journal.batch(journal.active_run_ids()[-1])
            if latest := journal.latest_batch():
                status = batch_status(latest, RunPaths.of(workspace, latest), None)
                replace_text(workspace.state_file, status.model_dump_json(indent=2))
        command = batch.config.orchestrator.supervisor.notify
        notification = notification_about(batch, workspace, "attention", message)
    except Exception:  # The journal or the disk may be the cause of the crashes.
        command = load_settings(workspace).config.orchestrator.supervisor.notify
        notification = Notification(event="attention", message=message, project=str(workspace.root))
    if command and (failure := run_notify_command(command, notification, workspace)):
        log.warning("the notify command failed", error=failure)
