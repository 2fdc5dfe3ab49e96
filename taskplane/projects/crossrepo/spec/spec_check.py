"""Checking that a spec's children can be run and delivered, and choosing branches and versions."""

import posixpath
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator
from itertools import count

import networkx as nx

from taskplane.checks.contracts import NAME, contract_errors, is_fixture_name
from taskplane.core.crossrepo.spec import NONE, Child, Contract, CrossRepoSpec
from taskplane.core.ref_names import BRANCH_PREFIXES
from taskplane.git.command import git
from taskplane.projects.crossrepo.repositories import ProjectRepos
from taskplane.util.roots import in_repo
from taskplane.util.text import listed, slug, suggestion

_NOTE = re.compile(r"# Contract: (\S+)$.*?^- \*\*Version:\*\* ([0-9]{1,6})\s*$", re.MULTILINE | re.DOTALL)
_PROGRAM = re.compile(r"\w[\w.+-]*(?=\s|$)")


def with_branches(spec: CrossRepoSpec, repos: ProjectRepos, project: str) -> CrossRepoSpec:
    """Give an unused branch name to each child that has none."""
    children = list(spec.children)
    for index, child in enumerate(children):
        if not child.branch:
            siblings = [other.branch for other in children if other.repo == child.repo]
            taken = {*repos.branches(child.repo), *siblings}
            package = slug(posixpath.basename(child.folder), 30)
            stem = f"taskplane/{project}-{package}" if package else f"taskplane/{project}"
            names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
            children[index] = child.model_copy(update={"branch": next(n for n in names if n not in taken)})
    return spec.model_copy(update={"children": tuple(children)})


def spec_errors(spec: CrossRepoSpec, repos: ProjectRepos) -> Iterator[str]:
    names = [child.name for child in spec.children]
    if not names:
        yield 'It has no child: under "## Children", each needs a heading such as "### api".'
    yield from (f"Several children are called {name}." for name, n in Counter(names).items() if n > 1)
    for child in spec.children:
        if error := _location_error(child, repos):
            yield error
        else:
            yield from _child_errors(child, names)
            yield from _branch_name_errors(child, spec, repos)
    edges = [(other, child.name) for child in spec.children for other in child.depends_on]
    graph: nx.DiGraph[str] = nx.DiGraph(edges)
    if cycle := next(nx.simple_cycles(graph), None):
        yield f"These children depend on each other in a cycle: {', '.join(sorted(cycle))}."
    yield from _overwrite_errors(spec, repos)
    contracts = Counter(contract.name for contract in spec.contracts)
    yield from (f"Several contracts are called {name}." for name, n in contracts.items() if n > 1)
    for contract in spec.contracts:
        yield from contract_errors(contract)
        if not contract.consumers:
            yield f"The contract {contract.name} has no consumer."
        for party in contract.parties:
            if party not in names:
                guess = suggestion(party, names)
                yield f"The contract {contract.name} names {party}, which is not a child{guess}."


def environment_errors(spec: CrossRepoSpec, repos: ProjectRepos) -> Iterator[str]:
    """Yield the problems of this machine that would otherwise show only when the work is delivered."""
    for child in spec.children:
        yield from branch_errors(child, repos)
        yield from command_errors(child)
    yield from completion_errors(spec, repos)


def completion_errors(spec: CrossRepoSpec, repos: ProjectRepos) -> Iterator[str]:
    if spec.completion == "draft-pr":
        if not shutil.which("gh"):
            yield "The completion is draft-pr, which needs `gh`, and that is not installed."
        for repo in dict.fromkeys(child.repo for child in spec.children if child.repo in repos.repositories):
            if not git(repos.repositories[repo].root, "remote").line:
                yield f"The completion is draft-pr, and there is no remote to push to{in_repo(repo)}."


def branch_errors(child: Child, repos: ProjectRepos) -> Iterator[str]:
    if other := next((branch for branch in repos.branches(child.repo) if _clash(branch, child.branch)), None):
        yield f"{child.name} cannot have the branch {child.branch}: {other} exists{in_repo(child.repo)}."


def command_errors(child: Child) -> Iterator[str]:
    """Yield the programs that are not on the PATH. One with a path is skipped, as it may be built later."""
    programs = (_PROGRAM.match(command) for command in (child.build, child.test) if command != NONE)
    for found in filter(None, programs):
        if subprocess.run(["sh", "-c", 'command -v "$0"', found[0]], capture_output=True).returncode:
            yield f"A command of {child.name} starts with {found[0]}, which is not on the PATH."


def _location_error(child: Child, repos: ProjectRepos) -> str | None:
    if child.repo not in (known := list(repos.repositories)):
        return f"The child {child.name} is in none of the repositories: {listed(known, most=50)}."
    # Git lists a symbolic link as a file, so no folder that passes can lead out of the repository.
    files = repos.files(child.repo) if child.folder else []
    if not child.folder or any(path.startswith(f"{child.folder}/") for path in files):
        return None
    folders = {posixpath.dirname(path) for path in files}
    ending = next((path for path in sorted(folders) if path.endswith(f"/{child.folder}")), child.folder)
    guess = suggestion(ending, folders) or "; a new package belongs to a child for the whole repository"
    return f"The child {child.name} names a folder that is not committed{in_repo(child.repo)}{guess}."


def _child_errors(child: Child, names: list[str]) -> Iterator[str]:
    if child.test in ("", NONE):
        yield f"The child {child.name} has no test command."
    if "\n" in child.build.strip() + child.test.strip():
        yield f"A command of {child.name} has several lines; join them with `&&`."
    if not any(map(str.strip, child.criteria)):
        yield f"The child {child.name} has no acceptance criterion."
    for other in child.depends_on:
        if other not in names:
            yield f"{child.name} depends on {other}, which is not a child{suggestion(other, names)}."


def _branch_name_errors(child: Child, spec: CrossRepoSpec, repos: ProjectRepos) -> Iterator[str]:
    branch, root = child.branch, repos.repositories[child.repo].root
    is_odd = branch.startswith("-") or branch in ("HEAD", "@") or "\0" in branch
    if is_odd or git(root, "check-ref-format", f"refs/heads/{branch}", accept=(0, 1)).code:
        yield f'"{branch}" cannot name the branch of {child.name}: git does not allow it.'
    elif (prefix := branch.partition("/")[0]) in BRANCH_PREFIXES:
        yield f"The branch of {child.name} cannot start with {prefix}/: Taskplane keeps its own work there."
    for other in spec.children[: spec.children.index(child)]:
        if other.repo == child.repo and _clash(other.branch, branch):
            yield f"{other.name} and {child.name} are in one repository, so each needs a branch of its own."


def _clash(one: str, other: str) -> bool:
    """Whether two branch names conflict. Git cannot have both `a` and `a/b`."""
    return f"{one}/".startswith(f"{other}/") or other.startswith(f"{one}/")


def with_versions(spec: CrossRepoSpec, repos: ProjectRepos) -> CrossRepoSpec:
    """Number each contract after the version that an earlier project has left in the repositories."""
    for contract in spec.contracts:
        earlier = (_version_in(child, contract, repos) for child in _parties(spec, contract, repos))
        version = max(contract.version, max(earlier, default=0) + 1)
        spec = spec.with_contract(contract.model_copy(update={"version": version}))
    return spec


def _overwrite_errors(spec: CrossRepoSpec, repos: ProjectRepos) -> Iterator[str]:
    for contract in spec.contracts:
        for child in _parties(spec, contract, repos):
            fixtures = [name for name in contract.files if is_fixture_name(contract.name, name)]
            paths = map(child.fixture, (contract.note, *fixtures))
            found = next((path for path in paths if repos.text(child.repo, path) is not None), None)
            if found and not _version_in(child, contract, repos):
                yield f"The contract {contract.name} would replace {found}{in_repo(child.repo)}: rename it."


def _parties(spec: CrossRepoSpec, contract: Contract, repos: ProjectRepos) -> list[Child]:
    """List the contract's children, but only if their names are safe to use as paths."""
    children = (child for child in spec.children if child.name in contract.parties and child.is_inside)
    return [child for child in children if NAME.fullmatch(contract.name) and child.repo in repos.repositories]


def _version_in(child: Child, contract: Contract, repos: ProjectRepos) -> int:
    """Return the version of the child's copy of the contract, or 0 if it has none."""
    note = _NOTE.match(repos.text(child.repo, child.fixture(contract.note)) or "")
    return int(note[2]) if note and note[1] == contract.name else 0
