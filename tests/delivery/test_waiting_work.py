import pytest

from taskplane.base_branch.merged_detection import MergedInto
from taskplane.delivery.waiting_work import WaitingWork


@pytest.mark.parametrize(
    ("into", "web_base", "step"),
    [
        ("main", "main", "`git merge main`"),
        ("develop, main", "develop", "`git merge main` in api and `git merge develop` in web"),
    ],
)
def test_each_repository_is_told_to_merge_its_own_base(into: str, web_base: str, step: str) -> None:
    bases = (("api", "main"), ("web", web_base))
    merged = MergedInto(into=into, is_pulled=True, repos_to_pull=(), bases=bases)
    work = WaitingWork("orch/me-1", ("tasks/TP-001",), frozenset(), merged)
    assert work.next_step == step
    assert work.json(["TP-001"])["merged"] == {"into": into, "isPulled": True, "reposToPull": ()}
