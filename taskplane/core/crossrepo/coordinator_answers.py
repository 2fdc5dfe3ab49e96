"""A question that no operator is there to answer, and what the coordinator makes of it."""

from pydantic import Field

from taskplane.core.crossrepo.spec import Contract, Files
from taskplane.core.projects.plan_answers import NonBlank
from taskplane.util.model import Model

MOST_AMENDMENTS = 3  # Of one contract. Each has every party paid for again, and may lead to the next.


class CoordinatorQuestion(Model):
    question: str
    child: str = ""  # Empty for a task that is no child's.
    task_id: str | None = None  # None for a planner's question.


class ContractAmendment(Model):
    name: str = Field(description="The contract.")
    summary: NonBlank = Field(
        description="What changes, and what its producer and consumers must do about it."
    )
    files: Files = Field(default_factory=dict, description="The whole text of each new or changed fixture.")
    meaning: str = Field("", description="The whole new meaning, if that changes.")

    def applied_to(self, contracts: tuple[Contract, ...]) -> Contract:
        old = next(each for each in contracts if each.name == self.name)
        news = {"files": old.files | self.files, "meaning": self.meaning or old.meaning}
        return old.model_copy(update=news | {"version": old.version + 1})


class CoordinatorAnswer(Model):
    answer: NonBlank = Field(description="What the one who asked is to do.")
    quote: str = Field("", description="If the spec or a contract answers it: their words, exactly.")
    reason: str = Field("", description="Otherwise: why you decide so.")
    contract: ContractAmendment | None = Field(None, description="Only if a contract must change.")

    @property
    def gist(self) -> str:
        return self.answer
