"""What a repository already has where a contract's copy is to go."""

import re
from collections.abc import Iterator
from functools import partial

from taskplane.core.crossrepo.contract_checks import NAME, is_fixture_name
from taskplane.core.crossrepo.spec import Child, Contract, CrossRepoSpec
from taskplane.projects.crossrepo.repositories import ProjectRepos

_NOTE = re.compile(r"# Contract: (\S+)$.*?^- \*\*Version:\*\* ([0-9]{1,6})\s*$", re.MULTILINE | re.DOTALL)


def with_versions(outline: CrossRepoSpec, ground: ProjectRepos) -> CrossRepoSpec:
    """A contract that an earlier project has left goes on from its version."""
    for contract in outline.contracts:
        earlier = (_version_in(child, contract, ground) for child in _parties(outline, contract, ground))
        version = max(contract.version, max(earlier, default=0) + 1)
        outline = outline.with_contract(contract.model_copy(update={"version": version}))
    return outline


def overwritten(outline: CrossRepoSpec, ground: ProjectRepos) -> Iterator[str]:
    for contract in outline.contracts:
        for child in _parties(outline, contract, ground):
            paths = map(
                child.fixture,
                (contract.note, *filter(partial(is_fixture_name, contract.name), contract.files)),
            )
            found = next((path for path in paths if ground.text(child.repo, path) is not None), None)
            if found and not _version_in(child, contract, ground):
                yield f"The contract {contract.name} would replace {found} in {child.repo}: rename it."


def _parties(outline: CrossRepoSpec, contract: Contract, ground: ProjectRepos) -> list[Child]:
    """Of those whose names can be trusted as paths."""
    children = (each for each in outline.children if each.name in contract.parties and each.is_inside)
    return [each for each in children if NAME.fullmatch(contract.name) and each.repo in ground.repositories]


def _version_in(child: Child, contract: Contract, ground: ProjectRepos) -> int:
    """0 if it has no copy."""
    note = _NOTE.match(ground.text(child.repo, child.fixture(contract.note)) or "")
    return int(note[2]) if note and note[1] == contract.name else 0
