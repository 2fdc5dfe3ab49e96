"""The questions that the coordinator agent answers when no operator is there, and its answers."""

from pydantic import Field

from taskplane.core.crossrepo.spec import Contract, Files
from taskplane.core.projects.plan_answers import NonBlank
from taskplane.util.model import Model

MAX_AMENDMENTS = 3  # For one contract. Each change reruns every party, and may lead to the next change.


class CoordinatorQuestion(Model):
    question: str
    child: str = ""  # Empty for a task that belongs to no child.
    task_id: str | None = None  # None for a planner's question.


class ContractAmendment(Model):
    name: str = Field(description="The contract.")
    summary: NonBlank = Field(
        description="What changes, and what its producer and consumers must do about it."
    )
    files: Files = Field(default_factory=dict, description="The whole text of each new or changed fixture.")
    meaning: str = Field("", description="The whole new meaning, if that changes.")

    def applied_to(self, contracts: tuple[Contract, ...]) -> Contract:
        old = next(contract for contract in contracts if contract.name == self.name)
        changes = {"files": old.files | self.files, "meaning": self.meaning or old.meaning}
        return old.model_copy(update=changes | {"version": old.version + 1})


class CoordinatorAnswer(Model):
    answer: NonBlank = Field(description="What the one who asked is to do.")
    quote: str = Field("", description="If the spec or a contract answers it: their words, exactly.")
    reason: str = Field("", description="Otherwise: why you decide so.")
    contract: ContractAmendment | None = Field(None, description="Only if a contract must change.")

    @property
    def gist(self) -> str:
        return self.answer
