"""Keys that are accepted but do nothing. To give one an effect, move it from here to a settings model."""

from dataclasses import dataclass

ALWAYS_TMUX = "ignored, as agents always run in tmux"
FIXED_NAMES = "ignored, as batches and worktrees are named by their start time"
DESCRIPTIVE = "descriptive only"
NOTEPAD = "ignored, as workers' notes go to the notepad"
OWN_EXTENSIONS = "ignored, as an agent's own settings choose its extensions"
ALWAYS_ON = "ignored, as merges are verified whenever a check is set"
WORKSPACE_ONLY = "read only from taskplane-workspace.yaml"


@dataclass(frozen=True)
class IgnoredKeys:
    reason: str
    section: str  # `*` stands for a name that the user chose.
    names: str  # Separated by spaces.
    nearest: str = ""  # The working key with the most similar purpose, if there is one.


IGNORED_KEYS = (
    IgnoredKeys(ALWAYS_TMUX, "taskRunner.worker", "spawnMode"),
    IgnoredKeys(ALWAYS_TMUX, "orchestrator.orchestrator", "spawnMode"),
    IgnoredKeys(FIXED_NAMES, "orchestrator.orchestrator", "batchIdFormat"),
    IgnoredKeys(FIXED_NAMES, "orchestrator.orchestrator", "worktreePrefix", nearest="worktreeLocation"),
    IgnoredKeys(DESCRIPTIVE, "taskRunner", "project"),
    IgnoredKeys(DESCRIPTIVE, "taskRunner", "paths", nearest="taskAreas"),
    IgnoredKeys(WORKSPACE_ONLY, "workspace.repos.*", "path url defaultBranch"),
    IgnoredKeys(WORKSPACE_ONLY, "workspace.routing", "tasksRoot defaultRepo taskPacketRepo strict"),
    IgnoredKeys(NOTEPAD, "taskRunner", "selfDocTargets"),
    IgnoredKeys(OWN_EXTENSIONS, "taskRunner.worker", "excludeExtensions"),
    IgnoredKeys(OWN_EXTENSIONS, "taskRunner.reviewer", "excludeExtensions"),
    IgnoredKeys(OWN_EXTENSIONS, "orchestrator.merge", "excludeExtensions"),
    IgnoredKeys(ALWAYS_ON, "orchestrator.verification", "enabled", nearest="mode"),
)
