"""What comes before a batch, be it that of `orch` or of a project."""

import shlex
from collections.abc import Sequence

from taskplane.batch.events import BatchStarted, Overrides
from taskplane.batch.requests import check_room_for_next
from taskplane.cli.context import say_aside, warn
from taskplane.engine import client, launch
from taskplane.journal.foreign import keep_foreign_state, refuse_foreign_batch
from taskplane.journal.store import Journal
from taskplane.merging.outset import find_outset, origins_with
from taskplane.settings.config import Config
from taskplane.settings.loading import Settings, load_settings
from taskplane.settings.workspace import Workspace


def prepare_batch(
    workspace: Workspace, targets: Sequence[str], overrides: Overrides, base: str | None
) -> BatchStarted | None:
    """The event that starts it, or None if no task is pending."""
    settings = prepare_project(workspace)
    check_way_is_free(workspace, base)
    config, outset = settings.config, find_outset(workspace, settings.config, targets, base)
    warn([*outset.warnings, *launch.caveats(config, outset.tasks)])
    again = shlex.join(["orch", *targets, *(["--base", base] if base else ())])
    origins = origins_with(workspace, config, base, outset.needed, again, sign=config.may_sign)
    for line in outset.lines:
        say_aside(line)
    if not outset.tasks:
        return None
    if base:
        launch.check_base(workspace, base, origins, outset)
    warn_before_batch(workspace, config, overrides, base)
    with Journal.open(workspace.journal) as journal:
        return launch.new_batch(workspace, journal, settings, outset.tasks, overrides, origins)


def prepare_project(workspace: Workspace) -> Settings:
    """Returns once its repositories are there, and a lane could work in each."""
    settings = load_settings(workspace)
    warn(settings.warnings)
    workspace.prepare(say_aside)
    launch.check_machine(workspace)
    return settings


def check_way_is_free(workspace: Workspace, base: str | None) -> None:
    if not base:
        refuse_foreign_batch(workspace)
    with Journal.open(workspace.journal) as journal:
        if previous := journal.latest_batch():
            check_room_for_next(previous, client.engine_pid(workspace))


def warn_before_batch(workspace: Workspace, config: Config, overrides: Overrides, base: str | None) -> None:
    warn([] if base else launch.uncommitted_warnings(workspace, config))
    warn(launch.signer_warnings(workspace, config))
    warn(launch.cluster_warnings(workspace, config, overrides.cluster))


def set_foreign_state_aside(workspace: Workspace) -> None:
    if kept := keep_foreign_state(workspace):
        say_aside(f"The earlier state file is kept as {kept}")
