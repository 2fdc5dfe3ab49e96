"""The recovery actions, which the code and the journal call remedies.

The list is closed, for playbooks and the supervisor agent alike. No remedy pushes, opens a pull
request, deletes state, edits code or a prompt, or discards work.
"""

from dataclasses import dataclass
from typing import Literal

from taskplane_supervisor.autonomy import RiskTier

Remedy = Literal[
    "restart", "guide", "consult", "refer", "start-over", "add-segment", "merge", "merge-longer", "skip",
    "fail", "repair", "wait", "reload", "keep",
]  # fmt: skip
# The supervisor agent picks one of these.
SupervisorRemedy = Literal["restart", "start-over", "skip", "fail"]


@dataclass(frozen=True)
class RemedyText:
    """How a remedy is explained to the operator and to the supervisor agent."""

    does: str
    risk: str = "none"


REMEDY_TEXTS: dict[Remedy, RemedyText] = {
    "restart": RemedyText(
        "a worker continues from the saved work", "it may hit the same error, and costs a call"
    ),
    "guide": RemedyText(
        "the supervisor agent works out an approach for a last worker", "it costs two calls, and may be wrong"
    ),
    "consult": RemedyText(
        "the supervisor agent picks a recovery action", "it costs a call, and may be wrong"
    ),
    "refer": RemedyText("the coordinator answers its question", "it costs a call, and may be an assumption"),
    "start-over": RemedyText(
        "a worker starts from nothing, and the saved work is kept aside", "the task is paid for again"
    ),
    "add-segment": RemedyText(
        "the task also works in that repository, and lands in all or none", "it changes more than was planned"
    ),
    "merge": RemedyText(
        "it is merged again, with the merger for any conflict", "a resolution may miss what one side meant"
    ),
    "merge-longer": RemedyText("the merger tries again with twice the time", "it may cost twice as much"),
    "skip": RemedyText("the task is given up, and its dependents run without it", "they may need its work"),
    "fail": RemedyText("the task fails, and its work stays saved", "its dependents are blocked"),
    "repair": RemedyText(
        "the batch's branch and locks are put back as the journal has them",
        "it undoes a deletion that you may have meant",
    ),
    "wait": RemedyText("the work waits until the disk has room, or the cluster is back"),
    "reload": RemedyText("the new settings apply"),
    "keep": RemedyText("the old settings stay"),
}

# A skipped task counts as no failure in the exit code, so only the operator may skip one.
SUPERVISOR_TIERS: dict[SupervisorRemedy, RiskTier] = {
    "restart": "safe",
    "start-over": "bold",
    "skip": "operator",
    "fail": "safe",
}
