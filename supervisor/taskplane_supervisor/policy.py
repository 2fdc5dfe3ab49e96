"""From an incident to its remedy."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from taskplane_supervisor.autonomy import Tier
from taskplane_supervisor.playbooks import PLAYBOOKS
from taskplane_supervisor.remedies import AGENTS_TIERS, AgentsRemedy, Remedy
from taskplane_supervisor.symptoms import Playbook, Symptom

Place = Literal["work", "merge", "batch"]  # A task before its worker has finished, after that, or no task.

_OPTIONS: dict[Place, tuple[Remedy, ...]] = {
    "work": ("restart", "guide", "start-over", "skip", "fail"),
    "merge": ("merge", "restart", "start-over", "skip", "fail"),
    "batch": ("repair",),
}
_COORDINATED = Playbook(
    symptom="question", diagnosis="its worker needs a decision", remedy="refer", tier="always", times=10
)


@dataclass(frozen=True)
class Incident:
    symptom: Symptom
    place: Place
    has_retries: bool = True
    may_guide: bool = False
    treated: Mapping[Symptom, int] = field(default_factory=dict)  # How often each symptom has been before.
    has_coordinator: bool = False


@dataclass(frozen=True)
class Prescription:
    remedy: Remedy
    tier: Tier
    why: str


def prescribe(incident: Incident) -> Prescription:
    book = PLAYBOOKS[incident.symptom]
    if incident.has_coordinator and incident.symptom == _COORDINATED.symptom:
        book = _COORDINATED
    if _is_left(book, incident):
        lost_merger = book.remedy == "restart" and book.times and incident.place == "merge"
        return Prescription("merge" if lost_merger else book.remedy, book.tier, book.diagnosis)
    if book.then:
        return prescribe(replace(incident, symptom=book.then))
    if book.tier == "bold" or incident.place != "work":
        # Nothing shows the work to be bad, so it waits rather than fails.
        return Prescription(options(incident.place)[0], "operator", f"{book.diagnosis}; no try is left")
    if book.times is None and incident.may_guide:
        return Prescription("guide", "safe", f"{book.diagnosis}; no retry is left")
    return Prescription("fail", "always", f"{book.diagnosis}; no try is left")


def weigh(remedy: AgentsRemedy, cause: str, *, guiding: bool) -> Prescription:
    """The supervisor agent's pick. Whoever allowed guidance has allowed the worker that follows it."""
    return Prescription(remedy, "always" if guiding and remedy == "restart" else AGENTS_TIERS[remedy], cause)


def without_advice(symptom: Symptom) -> Prescription:
    """Where the supervisor agent was asked in vain."""
    why = "no advice came, and an unguided attempt would repeat the last"
    if PLAYBOOKS[symptom].tier == "bold":
        return Prescription("restart", "operator", why)
    return Prescription("fail", "always", why)


def options(place: Place, recommended: Remedy | None = None) -> tuple[Remedy, ...]:
    """What the operator may choose; the recommended one comes first."""
    return tuple(dict.fromkeys(filter(None, (recommended, *_OPTIONS[place]))))


def costs_retry(symptom: Symptom) -> bool:
    """Whether a new worker after this symptom counts against `maxRetries`."""
    book = PLAYBOOKS[symptom]
    return costs_retry(book.then) if book.then else book.times is None


def _is_left(book: Playbook, incident: Incident) -> bool:
    if book.times is not None:
        return incident.treated.get(book.symptom, 0) < book.times
    return incident.may_guide if book.remedy == "guide" else book.remedy == "fail" or incident.has_retries
