"""When a worker's attempt fails."""

from taskplane_supervisor.symptoms import Playbook

BOOKS = (
    Playbook(
        symptom="crashed",
        diagnosis="the attempt crashed; its work is saved, and STATUS.md says where to go on",
        remedy="restart",
        tier="safe",
        in_merger="merger_crashed",
        warns_worker=True,
        blames_node=True,
    ),
    Playbook(
        symptom="stalled",
        diagnosis="the agent stalled, most likely on a command or a request that never ends",
        remedy="restart",
        tier="safe",
        in_merger="merger_crashed",
        warns_worker=True,
        blames_node=True,
    ),
    Playbook(
        symptom="overtime",
        diagnosis="one call outlasted maxWorkerMinutes, and may be going in circles",
        remedy="restart",
        tier="safe",
        in_merger="merger_timeout",
        warns_worker=True,
    ),
    Playbook(
        symptom="red_merge",
        diagnosis="the work fails a check on the merged tree, which its worker can mend",
        remedy="restart",
        tier="safe",
    ),
    Playbook(
        symptom="no_progress",
        diagnosis="several calls got nowhere, so one more of the same would not either",
        remedy="guide",
        tier="safe",
        warns_worker=True,
    ),
    Playbook(
        symptom="gave_up",
        diagnosis="the agent cannot run as it is configured, which no restart changes",
        remedy="fail",
        tier="always",
        in_merger="unresolved",
        warns_worker=True,
        blames_node=True,
    ),
    Playbook(
        symptom="unknown",
        diagnosis="no playbook matches",
        remedy="consult",
        tier="safe",
        in_merger="unresolved",
        warns_worker=True,
        blames_node=True,
    ),
)
