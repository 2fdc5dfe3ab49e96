"""What the supervisor keeps of a batch as a whole: its questions, lasting troubles and repairs."""

from dataclasses import dataclass, field

from taskplane.core import events as e
from taskplane.settings.models.config import Config
from taskplane_supervisor.autonomy import Autonomy
from taskplane_supervisor.symptoms import Symptom


@dataclass
class RecoveryState:
    edited_config: Config  # As it was last read, whether or not it applies.
    configured_autonomy: Autonomy
    config_warnings: tuple[str, ...] = ()
    chosen_autonomy: Autonomy | None = None  # It holds until the config's own value changes.
    questions: dict[str, e.QuestionAsked] = field(default_factory=dict)  # The open ones.
    asked: int = 0
    troubles: dict[Symptom, str] = field(default_factory=dict)  # With their evidence.
    repairing: bool = False
    repairs: list[Symptom] = field(default_factory=list)  # Since the last landing.

    @property
    def autonomy(self) -> Autonomy:
        return self.chosen_autonomy or self.configured_autonomy

    @property
    def warnings(self) -> list[str]:
        return [*self.troubles.values(), *self.config_warnings]

    def question_about(self, task_id: str | None) -> e.QuestionAsked | None:
        return next((each for each in self.questions.values() if each.task_id == task_id), None)

    def close_question(self, task_id: str | None) -> None:
        if question := self.question_about(task_id):
            del self.questions[question.id]

    def apply(self, event: e.Event) -> None:
        match event:
            case e.ConfigEdited():
                self.edited_config, self.config_warnings = event.config, event.warnings
            case e.SettingsChanged():
                self.troubles.pop("config_broken", None)
                if (level := event.config.orchestrator.supervisor.autonomy) != self.configured_autonomy:
                    self.configured_autonomy, self.chosen_autonomy = level, None
            case e.AutonomyChanged():
                self.chosen_autonomy = event.level
            case e.QuestionAsked():
                self.questions[event.id] = event
                self.asked += 1
            case e.RemedyChosen():
                self._take_remedy(event)
            case e.TroubleOver():
                self.troubles.pop(event.symptom, None)
            case e.RepairRequested():
                self.repairing = True
            case e.Repaired() | e.ActionFailed(action="Repair"):
                self.repairing = False
                self.close_question(None)
            case e.BatchResumed():
                self.close_question(None)
            case e.BatchAborted():
                self.close_question(None)
                self.troubles.pop("disk_full", None)  # An abort waits for nothing.
            case e.BatchRested():
                self.troubles.pop("lost_head", None)
            case e.BatchIntegrated():
                self.questions = {}
            case e.StackLanded():
                self.repairs = []

    def _take_remedy(self, chosen: e.RemedyChosen) -> None:
        self.close_question(chosen.task_id)
        if chosen.remedy == "repair":
            self.repairing = True
            self.repairs.append(chosen.symptom)
        elif chosen.remedy in ("wait", "keep") and not chosen.task_id:
            self.troubles[chosen.symptom] = chosen.evidence
