"""Keys that are known but do nothing. To give one an effect, move it from here to a model in `config`."""

from dataclasses import dataclass

ALWAYS_TMUX = "ignored, as agents always run in tmux"
FIXED_NAMES = "ignored, as batches and worktrees are named by their start time"
DESCRIPTIVE = "descriptive only"
NOTEPAD = "ignored, as workers' finds go to the notepad"
OWN_EXTENSIONS = "ignored, as an agent's own settings choose its extensions"
ALWAYS_ON = "ignored, as merges are verified whenever a check is set"
WORKSPACE_ONLY = "read only from taskplane-workspace.yaml"


@dataclass(frozen=True)
class Inert:
    reason: str
    section: str  # `*` stands for a name that the user chose.
    names: str
    nearest: str = ""  # The key that does the closest job, where one does.


INERT = (
    Inert(ALWAYS_TMUX, "taskRunner.worker", "spawnMode"),
    Inert(ALWAYS_TMUX, "orchestrator.orchestrator", "spawnMode"),
    Inert(FIXED_NAMES, "orchestrator.orchestrator", "batchIdFormat"),
    Inert(FIXED_NAMES, "orchestrator.orchestrator", "worktreePrefix", nearest="worktreeLocation"),
    Inert(DESCRIPTIVE, "taskRunner", "project"),
    Inert(DESCRIPTIVE, "taskRunner", "paths", nearest="taskAreas"),
    Inert(WORKSPACE_ONLY, "workspace.repos.*", "path url defaultBranch"),
    Inert(WORKSPACE_ONLY, "workspace.routing", "tasksRoot defaultRepo taskPacketRepo strict"),
    Inert(NOTEPAD, "taskRunner", "selfDocTargets"),
    Inert(OWN_EXTENSIONS, "taskRunner.worker", "excludeExtensions"),
    Inert(OWN_EXTENSIONS, "taskRunner.reviewer", "excludeExtensions"),
    Inert(OWN_EXTENSIONS, "orchestrator.merge", "excludeExtensions"),
    Inert(ALWAYS_ON, "orchestrator.verification", "enabled", nearest="mode"),
)
