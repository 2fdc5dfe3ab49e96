"""Choosing the recovery action for a failure, from its playbook and from what has been tried already."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from taskplane_supervisor.autonomy import RiskTier
from taskplane_supervisor.playbooks import PLAYBOOKS, Playbook
from taskplane_supervisor.remedies import SUPERVISOR_TIERS, Remedy, SupervisorRemedy
from taskplane_supervisor.symptoms import Symptom

# Where the failure happened: before the task's worker finished, in the merge queue, or outside any task.
Place = Literal["work", "merge", "batch"]

_CHOICES: dict[Place, tuple[Remedy, ...]] = {
    "work": ("restart", "guide", "start-over", "skip", "fail"),
    "merge": ("merge", "restart", "start-over", "skip", "fail"),
    "batch": ("repair",),
}
_ASK_COORDINATOR = Playbook("its worker needs a decision", remedy="refer", tier="always", free_uses=10)


@dataclass(frozen=True)
class Incident:
    """A failure, and what is left to try."""

    symptom: Symptom
    place: Place
    has_retries: bool = True
    may_guide: bool = False  # The supervisor agent may still guide one last worker.
    past_recoveries: Mapping[Symptom, int] = field(default_factory=dict)  # Counts, by symptom.
    has_coordinator: bool = False  # A coordinator agent answers workers' questions in the operator's place.


@dataclass(frozen=True)
class Recommendation:
    remedy: Remedy
    tier: RiskTier
    why: str


def recommend(incident: Incident) -> Recommendation:
    """Return the playbook's remedy or, when its uses are spent, the next resort."""
    playbook = PLAYBOOKS[incident.symptom]
    if incident.has_coordinator and incident.symptom == "question":
        playbook = _ASK_COORDINATOR
    if _has_uses_left(playbook, incident):
        lost_merger = playbook.remedy == "restart" and playbook.free_uses and incident.place == "merge"
        return Recommendation("merge" if lost_merger else playbook.remedy, playbook.tier, playbook.diagnosis)
    if playbook.escalates_to:
        return recommend(replace(incident, symptom=playbook.escalates_to))
    if playbook.tier == "bold" or incident.place != "work":
        # Nothing shows the work to be bad, so it waits rather than fails.
        remedy = operator_choices(incident.place)[0]
        return Recommendation(remedy, "operator", f"{playbook.diagnosis}; no try is left")
    if playbook.free_uses is None and incident.may_guide:
        return Recommendation("guide", "safe", f"{playbook.diagnosis}; no retry is left")
    return Recommendation("fail", "always", f"{playbook.diagnosis}; no try is left")


def from_advice(remedy: SupervisorRemedy, cause: str, *, guiding: bool) -> Recommendation:
    """Rate the supervisor agent's remedy. Whoever allowed guidance also allowed the restart after it."""
    tier: RiskTier = "always" if guiding and remedy == "restart" else SUPERVISOR_TIERS[remedy]
    return Recommendation(remedy, tier, cause)


def without_advice(symptom: Symptom) -> Recommendation:
    """Return what to do when the supervisor agent was asked and gave no advice."""
    why = "no advice came, and an unguided attempt would repeat the last"
    if PLAYBOOKS[symptom].tier == "bold":
        return Recommendation("restart", "operator", why)
    return Recommendation("fail", "always", why)


def operator_choices(place: Place, recommended: Remedy | None = None) -> tuple[Remedy, ...]:
    """Return the remedies that the operator may choose, with the recommended one first."""
    return tuple(dict.fromkeys(filter(None, (recommended, *_CHOICES[place]))))


def costs_retry(symptom: Symptom) -> bool:
    """Whether this symptom counts against `maxRetries`, at once or after its playbook has escalated."""
    playbook = PLAYBOOKS[symptom]
    return costs_retry(playbook.escalates_to) if playbook.escalates_to else playbook.free_uses is None


def restart_is_free(symptom: Symptom, earlier_uses: int) -> bool:
    """Whether this restart of a worker does not count against `maxRetries`."""
    playbook = PLAYBOOKS[symptom]
    has_free_restart = playbook.remedy == "restart" and earlier_uses < (playbook.free_uses or 0)
    return has_free_restart or symptom == "question" or not costs_retry(symptom)


def _has_uses_left(playbook: Playbook, incident: Incident) -> bool:
    if playbook.free_uses is not None:
        return incident.past_recoveries.get(incident.symptom, 0) < playbook.free_uses
    if playbook.remedy == "guide":
        return incident.may_guide
    return playbook.remedy == "fail" or incident.has_retries
