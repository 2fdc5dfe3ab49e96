"""All that recovery can do.

The list is closed, for playbooks and the supervisor agent alike. None of it pushes, opens a pull request,
deletes state, edits code or a prompt, or discards work.
"""

from dataclasses import dataclass
from typing import Literal

from taskplane_supervisor.autonomy import Tier

Remedy = Literal[
    "restart",
    "guide",
    "consult",
    "refer",
    "start-over",
    "add-segment",
    "merge",
    "merge-longer",
    "skip",
    "fail",
    "repair",
    "wait",
    "reload",
    "keep",
]
AgentsRemedy = Literal["restart", "start-over", "skip", "fail"]


@dataclass(frozen=True)
class Effect:
    does: str
    risk: str = "none"


EFFECTS: dict[Remedy, Effect] = {
    "restart": Effect("a worker goes on from the saved work", "it may meet the same fault, and costs a call"),
    "guide": Effect(
        "the supervisor agent works out an approach for a last worker", "it costs two calls, and may be wrong"
    ),
    "consult": Effect("the supervisor agent picks a remedy", "it costs a call, and may be wrong"),
    "refer": Effect("the coordinator answers its question", "it costs a call, and may be an assumption"),
    "start-over": Effect(
        "a worker starts from nothing, and the saved work is kept aside", "the task is paid for again"
    ),
    "add-segment": Effect(
        "the task also works in that repository, and lands in all or none", "it changes more than was planned"
    ),
    "merge": Effect(
        "it is merged again, with the merger for any conflict", "a resolution may miss what one side meant"
    ),
    "merge-longer": Effect("the merger tries again with twice the time", "it may cost twice as much"),
    "skip": Effect("the task is given up, and its dependents run without it", "they may need its work"),
    "fail": Effect("the task fails, and its work stays saved", "its dependents are blocked"),
    "repair": Effect(
        "the batch's branch and locks are put back as the journal has them",
        "it undoes a deletion that you may have meant",
    ),
    "wait": Effect("the work waits until the disk has room, or the cluster is back"),
    "reload": Effect("the new settings apply"),
    "keep": Effect("the old settings stay"),
}

# A skipped task counts as no failure in the exit code, so only the operator may skip one.
AGENTS_TIERS: dict[AgentsRemedy, Tier] = {
    "restart": "safe",
    "start-over": "bold",
    "skip": "operator",
    "fail": "safe",
}
