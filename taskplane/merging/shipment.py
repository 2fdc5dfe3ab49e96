"""One repository's share of an orch branch, on its way into the operator's branch there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from taskplane.batch.events import Origin
from taskplane.errors import UserError, describe, with_details
from taskplane.git.checkout import Checkout, LocalFiles
from taskplane.git.repository import Repository
from taskplane.merging.integration import combine, replaceable_files
from taskplane.roots import shown_id
from taskplane.settings.config import Config
from taskplane.text import merge_by_hand

Found = TypeVar("Found")


@dataclass(frozen=True)
class Shipment:
    repo: str
    repository: Repository
    branch: str
    tip: str
    origin: Origin | None  # None for a branch that this journal did not make.

    @property
    def base_branch(self) -> str | None:
        return self.origin.base_branch if self.origin else None

    def target(self, *, force: bool) -> str:
        """The branch that is checked out, if it may take the work."""
        current, base = self.repository.current_branch(), None if force else self.base_branch
        if current is None or current == self.branch:
            switch = f"run `git switch {base}`" if base else "`git switch` to the branch that is to take it"
            hint = f"{switch}, then try again"
            raise UserError("no branch of yours is checked out", hint=hint)
        if base and current != base:
            raise UserError(
                f"the batch began on {base}, and you are on {current}",
                hint=f"run `git switch {base}`, or pass --force to integrate into {current}",
            )
        return current

    def combined_with(self, head: str, config: Config, *, sign: bool) -> str:
        """The commit that holds both: one of them if it has the other, else a merge that no ref has yet."""
        repository, tip = self.repository, self.tip
        if (base := repository.merge_base(head, tip)) in (head, tip):
            return tip if base == head else head
        merged = combine(repository, head, tip, config)
        if merged.conflicts:
            raise Conflict(self, head, merged.conflicts)
        return repository.commit_tree(merged.tree, [head, tip], f"Merge {self.branch}\n", sign=sign)

    def by_hand(self, head: str) -> str:
        start = str(self.repository.root) if shown_id(self.repo) else ""
        commands = merge_by_hand("../resolve", self.branch, head[:12], f"orch-integrate {self.branch}", start)
        return f"merge and mend it by hand:\n{commands}"

    def local_files(self, head: str, result: str) -> LocalFiles:
        Checkout(self.repository).check_idle()
        return replaceable_files(
            self.repository, head, result, self.origin.staged_commit if self.origin else head
        )


class Conflict(UserError):
    def __init__(self, shipment: Shipment, head: str, files: tuple[str, ...]) -> None:
        self.files = ", ".join(files)
        super().__init__(
            f"{shipment.branch} conflicts with your branch in {self.files}; nothing was changed",
            hint=shipment.by_hand(head),
            exit_code=1,
        )


def for_each(shipments: Sequence[Shipment], look: Callable[[Shipment], Found]) -> dict[str, Found]:
    """By repository. If any is at fault, one error says how each of them stands."""
    found, errors = dict[str, Found](), dict[str, UserError]()
    for each in shipments:
        try:
            found[each.repo] = look(each)
        except UserError as error:
            if not shown_id(each.repo):
                raise
            errors[each.repo] = error
    if errors:
        lines = (
            f"{each.repo}: {describe(errors[each.repo]) if each.repo in errors else 'ready'}"
            for each in shipments
        )
        message = with_details("not every repository is ready, so none was changed", lines)
        raise UserError(message, exit_code=max(error.exit_code for error in errors.values()))
    return found
