"""How a project with children ends: each finished child is handed over, and the whole is summed up."""

import hashlib
from functools import partial

from taskplane.core.events import ChildHandedOver, ProjectEnded
from taskplane.core.projects.crossrepo_spec import Child
from taskplane.core.projects.request import Handover
from taskplane.projects.crossrepo.extensions import advise
from taskplane.projects.crossrepo.handover.change_ownership import ChangeOwnership
from taskplane.projects.crossrepo.handover.child_delivery import ChildDelivery
from taskplane.projects.crossrepo.handover.pull_requests import ChildPullRequests
from taskplane.projects.crossrepo.handover.summary import Summary
from taskplane.projects.folder import SUMMARY
from taskplane.projects.steps import ProjectRun
from taskplane.util.text import listed


def finish(run: ProjectRun, ending: ProjectEnded) -> ProjectEnded:
    """Every ending hands over anew, and the extensions see the same work only once."""
    work = hashlib.sha256(" ".join(run.batch.tips.values()).encode()).hexdigest()[:12]
    advise(run, "post-run", f"finish/{work}")
    shares, handovers = ChangeOwnership(run.batch, run.layout), dict[str, Handover]()
    pushes = run.batch.outline.completion == "draft-pr" and not _is_in_doubt(run, ending)
    courier = ChildDelivery(run, shares, ChildPullRequests(run, shares, ending) if pushes else None)

    def hand_over(child: Child, key: str) -> ChildHandedOver:
        return ChildHandedOver(key=key, handover=courier.hand_over(child, handovers))

    for child in filter(shares.is_finished, shares.children):
        key = f"finish/{run.project.endings}/{work}/{child.name}"
        handovers[child.name] = run.once(key, ChildHandedOver, partial(hand_over, child)).handover
    faults = [f"{name}: {each.error}" for name, each in handovers.items() if each.error]
    faults += (
        f"{child.name}: it has no branch, as its follow-up was skipped; `taskplane orch-retry` runs that"
        for child in filter(shares.is_stranded, shares.children)
    )
    faults += courier.drafts.link(handovers) if courier.drafts else ()
    if faults and not ending.stop:
        outcome = f"{ending.outcome}; the hand-over is not complete"
        ending = ending.model_copy(update={"stop": "NOT_DELIVERED", "outcome": outcome})
    left_out = shares.left_out([name for name, each in handovers.items() if each.commit])
    summary = Summary(run, shares, ending, handovers, faults, left_out, is_held_back=not pushes)
    run.folder.write(SUMMARY, summary.text())
    if left_out and not ending.stop:
        faults.append(f"Changes to {listed(left_out)} are on {run.batch.names.orch_branch} alone.")
    return ending.model_copy(update={"details": (*ending.details, *faults)})


def _is_in_doubt(run: ProjectRun, ending: ProjectEnded) -> bool:
    """A failed child says nothing against the others. What QA or validation has found may be anyone's."""
    is_judged = any(visit.start.stage in ("qa", "validation") for visit in run.project.visits)
    return bool(ending.stop) and (is_judged or ending.stop != "PHASE3_BLOCKED")
