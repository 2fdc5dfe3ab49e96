"""Keys that are known but do nothing. To give one an effect, move it from here to a model in `config`."""

from dataclasses import dataclass

OBSOLETE = "obsolete"
DESCRIPTIVE = "descriptive only"
ALWAYS_ON = "always on"
NO_EFFECT = "no effect in this version"
WORKSPACE_ONLY = "read only from taskplane-workspace.yaml"


@dataclass(frozen=True)
class Inert:
    reason: str
    section: str  # `*` stands for a name that the user chose.
    names: str
    nearest: str = ""  # The key that does the closest job, where one does.


INERT = (
    Inert(OBSOLETE, "taskRunner.worker", "spawnMode"),
    Inert(OBSOLETE, "orchestrator.orchestrator", "spawnMode batchIdFormat"),
    Inert(OBSOLETE, "orchestrator.orchestrator", "worktreePrefix", nearest="worktreeLocation"),
    Inert(DESCRIPTIVE, "taskRunner", "project"),
    Inert(DESCRIPTIVE, "taskRunner", "paths", nearest="taskAreas"),
    Inert(WORKSPACE_ONLY, "workspace.repos.*", "path url defaultBranch"),
    Inert(WORKSPACE_ONLY, "workspace.routing", "tasksRoot defaultRepo taskPacketRepo strict"),
    Inert(NO_EFFECT, "taskRunner", "selfDocTargets"),
    Inert(NO_EFFECT, "taskRunner.worker", "excludeExtensions"),
    Inert(NO_EFFECT, "taskRunner.reviewer", "excludeExtensions"),
    Inert(NO_EFFECT, "orchestrator.merge", "excludeExtensions"),
    Inert(ALWAYS_ON, "orchestrator.verification", "enabled", nearest="mode"),
)
