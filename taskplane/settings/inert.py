"""Keys that are known but do nothing. To give one an effect, move it from here to a model in `config`."""

from dataclasses import dataclass

OBSOLETE = "obsolete"
DESCRIPTIVE = "descriptive only"
ALWAYS_ON = "always on"
NO_EFFECT = "no effect in this version"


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
    Inert(NO_EFFECT, "", "workspace"),
    Inert(NO_EFFECT, "taskRunner", "standards standardsOverrides referenceDocs selfDocTargets"),
    Inert(NO_EFFECT, "taskRunner", "neverLoad protectedDocs modelFallback"),
    Inert(NO_EFFECT, "taskRunner.taskAreas.*", "repoId"),
    Inert(NO_EFFECT, "taskRunner.worker", "tools excludeExtensions"),
    Inert(NO_EFFECT, "taskRunner.reviewer", "agent model thinking tools excludeExtensions"),
    Inert(NO_EFFECT, "taskRunner.context", "workerContextWindow warnPercent killPercent"),
    Inert(NO_EFFECT, "taskRunner.context", "maxReviewCycles maxWorkerMinutes"),
    Inert(NO_EFFECT, "taskRunner.qualityGate", "enabled reviewModel maxReviewCycles maxFixCycles"),
    Inert(NO_EFFECT, "taskRunner.qualityGate", "passThreshold"),
    Inert(NO_EFFECT, "orchestrator.merge", "tools excludeExtensions"),
    Inert(NO_EFFECT, "orchestrator.failure", "stallTimeout maxWorkerMinutes"),
    Inert(ALWAYS_ON, "orchestrator.verification", "enabled", nearest="mode"),
    Inert(NO_EFFECT, "orchestrator.supervisor", "model autonomy"),
    Inert(NO_EFFECT, "orchestrator.budget", "batchUsd taskUsd"),
)
