"""A question that no operator is there to answer, and what the coordinator makes of it."""

from collections.abc import Mapping

from pydantic import Field

from taskplane.batch.contracts import contract_faults
from taskplane.batch.drafts import Words
from taskplane.batch.outline import Contract, Files
from taskplane.model import Model
from taskplane.text import listed

ASKS = "its worker asks: "
MOST_AMENDMENTS = 3  # Of one contract. Each has every party paid for again, and may lead to the next.


class Inquiry(Model):
    question: str
    child: str = ""  # Empty for a task that is no child's.
    task_id: str | None = None  # None for a planner's question.


class Amendment(Model):
    name: str = Field(description="The contract.")
    summary: Words = Field(description="What changes, and what its producer and consumers must do about it.")
    files: Files = Field(default_factory=dict, description="The whole text of each new or changed fixture.")
    meaning: str = Field("", description="The whole new meaning, if that changes.")

    def applied_to(self, contracts: tuple[Contract, ...]) -> Contract:
        old = next(each for each in contracts if each.name == self.name)
        news = {"files": old.files | self.files, "meaning": self.meaning or old.meaning}
        return old.model_copy(update=news | {"version": old.version + 1})


class Settlement(Model):
    answer: Words = Field(description="What the one who asked is to do.")
    quote: str = Field("", description="If the spec or a contract answers it: their words, exactly.")
    reason: str = Field("", description="Otherwise: why you decide so.")
    contract: Amendment | None = Field(None, description="Only if a contract must change.")

    @property
    def gist(self) -> str:
        return self.answer

    def fault(self, contracts: tuple[Contract, ...], amended: Mapping[str, int]) -> str | None:
        if not (self.quote or self.reason):
            return "it had neither a quote nor a reason"
        if not (change := self.contract):
            return None
        if change.name not in (names := [each.name for each in contracts]):
            return f"{change.name} is no contract; there are: {listed(names, most=100) or 'none'}"
        if amended.get(change.name, 0) >= MOST_AMENDMENTS:
            return f"{change.name} has been changed {MOST_AMENDMENTS} times, and must now stay as it is"
        new = change.applied_to(contracts)
        if _content(new) == _content(contracts[names.index(change.name)]):
            return f"it changed nothing in {change.name}"
        return " ".join(contract_faults(new)).removesuffix(".") or None


def _content(contract: Contract) -> object:
    return contract.meaning.split(), {name: text.split() for name, text in contract.files.items()}
