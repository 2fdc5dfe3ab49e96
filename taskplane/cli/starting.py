"""What comes before a batch, be it that of `orch` or of a project."""

import shlex
from collections.abc import Sequence

from taskplane.cli.context import say_aside, warn
from taskplane.cli.session import Session
from taskplane.core.events import BatchAborted, BatchStarted, Overrides, SyncRequested
from taskplane.core.request_validation import check_changeable, check_room_for_next
from taskplane.core.state.batch import BatchState
from taskplane.engine import client, launch
from taskplane.engine.batch_selection import find_outset, origins_with
from taskplane.journal.store import Journal
from taskplane.merge_queue.operator_merges import plan_sync
from taskplane.settings.loading import Settings, load_settings
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.errors import UserError
from taskplane.views.typescript_state import keep_foreign_state, refuse_foreign_batch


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


def make_way(workspace: Workspace) -> None:
    """Set a foreign state file aside, and end a batch that its red base stopped at the start."""
    if kept := keep_foreign_state(workspace):
        say_aside(f"The earlier state file is kept as {kept}")
    with Journal.open(workspace.journal) as journal:
        previous = journal.latest_batch()
    if previous and previous.stopped_at_start:
        say_aside(f"This replaces batch {previous.id}, which a red base stopped before any work.")
        session = Session(workspace, previous.id)
        mark = session.mark()
        session.request(BatchAborted())
        session.follow(mark, quiet=True)
        for repo, repository in session.layout.repositories.items():
            # A project's plan is in its files, and a commit that the user put on the branch stays.
            if repository.branch_tip(previous.names.orch_branch) == previous.tips.get(repo, ""):
                repository.delete_branch(previous.names.orch_branch)


def start_batch(workspace: Workspace, start: BatchStarted) -> Session:
    make_way(workspace)
    client.send(workspace, start.batch_id, start)
    if BatchState(start).awaits_baseline:
        say_aside("The checks run on the base first. Agents start after that.")
    return Session(workspace, start.batch_id)


def fix_of_red_base(session: Session) -> list[SyncRequested]:
    """What the base branch has gained since its checks stopped the batch."""
    batch = session.batch()
    if batch.has_landed or not batch.stopping_failures:
        return []

    try:
        check_changeable(batch)
        sync = plan_sync(session.layout, batch, None)
    except UserError:
        return []  # There is no branch to bring in, so the same base is checked again.
    if not sync or any(each.commits == sync.commits for each in batch.open_syncs):
        return []
    say_aside(f"{sync.ref} has moved since its checks failed, so it is brought in first.")
    return [sync]
