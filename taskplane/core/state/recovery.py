"""The batch's open questions, lasting failures and history of recovery actions."""

from dataclasses import dataclass, field

from taskplane.core import events as e
from taskplane.settings.models.config import Config
from taskplane.util.model import Model
from taskplane_supervisor.autonomy import Autonomy
from taskplane_supervisor.remedies import Remedy
from taskplane_supervisor.symptoms import Symptom


class Recovery(Model):
    """Something that a playbook, the supervisor agent or the operator did about a failure."""

    time: int
    task_id: str | None
    symptom: Symptom | None  # None for a plain `orch-retry` or `orch-skip`.
    evidence: str
    remedy: Remedy
    by: str
    why: str


@dataclass
class RecoveryState:
    edited_config: Config  # The config as it was last read, whether or not it applies.
    configured_autonomy: Autonomy
    config_warnings: tuple[str, ...] = ()
    chosen_autonomy: Autonomy | None = None  # This applies until the config's own value changes.
    questions: dict[str, e.QuestionAsked] = field(default_factory=dict)  # The open questions.
    asked: int = 0
    troubles: dict[Symptom, str] = field(default_factory=dict)  # The evidence of each lasting failure.
    repairing: bool = False
    repairs: list[Symptom] = field(default_factory=list)  # Since the last landing.
    history: list[Recovery] = field(default_factory=list)  # For the report.

    @property
    def autonomy(self) -> Autonomy:
        return self.chosen_autonomy or self.configured_autonomy

    @property
    def warnings(self) -> list[str]:
        return [*self.troubles.values(), *self.config_warnings]

    def question_about(self, task_id: str | None) -> e.QuestionAsked | None:
        return next((asked for asked in self.questions.values() if asked.task_id == task_id), None)

    def close_question(self, task_id: str | None) -> None:
        if question := self.question_about(task_id):
            del self.questions[question.id]
