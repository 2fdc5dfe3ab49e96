"""Starting autopilot from within the engine, when the operator tells a planning run to run its plan."""

from taskplane.checks.clean_room import CleanRoom
from taskplane.core.events import Event, Overrides, ProjectEnded
from taskplane.core.state.batch import BatchState
from taskplane.operations.caller import Caller, file_errors_as_user_errors
from taskplane.operations.projects.launch import ProjectFlags, ProjectLauncher
from taskplane.operations.projects.resume_policy import commission_of
from taskplane.projects.folder import ProjectFolder, find_project
from taskplane.projects.phases.planning import RunPlanNow
from taskplane.projects.workflow import conduct
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError, describe
from taskplane.worktrees.run_paths import RunPaths


def conduct_with_handoff(batch: BatchState, layout: RunPaths, room: CleanRoom) -> Event:
    """Make a project's next move, and start autopilot if that is the move.

    The handoff is a client of its own engine, which cannot deadlock: it runs in a worker thread, so the
    event loop still answers the socket; the engine stays until this action has returned; and the engine
    never blocks on the batch lock. After a kill the handoff is repeated, which only resumes autopilot.
    """
    try:
        return conduct(batch, layout, room)
    except RunPlanNow as wish:
        ending = ProjectEnded(outcome=wish.outcome)
    asked, workspace = commission_of(batch), Workspace(layout.workspace.root)
    flags = ProjectFlags(
        architect=asked.architect, critic=asked.critic, language=asked.language or None, area=asked.area
    )
    overrides = Overrides(agent=batch.start.overrides.agent)
    try:
        with file_errors_as_user_errors():
            folder, idea = find_project(workspace, asked.slug, None)
            launcher = ProjectLauncher(
                workspace, Caller(workspace.root), "autopilot", folder, idea, overrides
            )
            run = launcher.launch(flags).run
        ending = ending.model_copy(update={"handed_to": run.id if run else None})
    except UserError as error:
        ending = ending.model_copy(update={"details": (f"It could not be run: {describe(error)}",)})
    return ending.model_copy(update={"files": ProjectFolder(workspace, asked.slug).present()})
