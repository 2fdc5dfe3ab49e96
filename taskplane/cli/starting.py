"""From `orch`'s targets to the event that starts their batch."""

import shlex
from collections.abc import Sequence

from taskplane.batch.events import BatchStarted, Overrides
from taskplane.batch.requests import check_room_for_next
from taskplane.cli.context import say_aside, warn
from taskplane.engine import client, launch
from taskplane.journal.foreign import refuse_foreign_batch
from taskplane.journal.store import Journal
from taskplane.merging.outset import find_outset, origins_with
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
        config, outset = settings.config, find_outset(workspace, settings.config, targets, base)
        warn([*settings.warnings, *outset.warnings, *launch.caveats(config, outset.tasks)])
        again = shlex.join(["orch", *targets, *(["--base", base] if base else ())])
        origins = origins_with(workspace, config, base, outset.needed, again, sign=config.may_sign)
        for line in outset.lines:
            say_aside(line)
        if not outset.tasks:
            return None
        if base:
            launch.check_base(workspace, base, origins, outset)
        warn(launch.signer_warnings(workspace, config))
        warn(launch.cluster_warnings(workspace, config, overrides.cluster))
        return launch.new_batch(workspace, journal, settings, outset.tasks, overrides, origins)
