"""From `orch`'s targets to the event that starts their batch."""

from collections.abc import Sequence
from pathlib import Path

from taskplane.batch.events import BatchStarted, Overrides
from taskplane.batch.requests import check_room_for_next
from taskplane.cli.context import say_aside, warn
from taskplane.engine import client, launch
from taskplane.journal.foreign import refuse_foreign_batch
from taskplane.journal.store import Journal
from taskplane.packets.backlog import load_backlog
from taskplane.settings.loading import load_settings
from taskplane.settings.workspace import Workspace


def prepare_batch(
    workspace: Workspace, targets: Sequence[str], overrides: Overrides, base: str | None
) -> BatchStarted | None:
    """None if no task is pending."""
    settings = load_settings(workspace)
    workspace.prepare(say_aside)
    launch.check_machine(workspace)
    if not base:
        refuse_foreign_batch(workspace)
    with Journal.open(workspace.journal) as journal:
        if previous := journal.latest_batch():
            check_room_for_next(previous, client.engine_pid(workspace))
        backlog = load_backlog(workspace, settings.config)
        done = launch.done_in(workspace, base, backlog.tasks) if base else ()
        selection = backlog.select(targets, Path.cwd(), also_done=done)
        warn([*settings.warnings, *selection.warnings, *launch.caveats(settings.config, selection.tasks)])
        if not selection.tasks:
            return None
        if base:
            launch.check_base(workspace, base, backlog.tasks, selection.tasks)
        warn(launch.signer_warnings(workspace, settings.config))
        return launch.new_batch(workspace, journal, settings, selection.tasks, overrides, base)
