"""Whether the children of a spec can be run and handed over."""

import posixpath
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator
from itertools import count

import networkx as nx

from taskplane.core.crossrepo.contract_checks import contract_faults
from taskplane.core.crossrepo.spec import NONE, Child, CrossRepoSpec
from taskplane.core.ref_names import BRANCH_PREFIXES
from taskplane.git.command import git
from taskplane.projects.crossrepo.repositories import ProjectRepos
from taskplane.projects.crossrepo.spec.existing_copies import overwritten
from taskplane.util.text import listed, slug, suggestion

_PROGRAM = re.compile(r"\w[\w.+-]*(?=\s|$)")


def with_branches(outline: CrossRepoSpec, ground: ProjectRepos, project: str) -> CrossRepoSpec:
    """Each child that names no branch gets a free one."""
    children = list(outline.children)
    for index, child in enumerate(children):
        if not child.branch:
            taken = {
                *ground.branches(child.repo),
                *(each.branch for each in children if each.repo == child.repo),
            }
            stem = "-".join(
                filter(None, (f"taskplane/{project}", slug(posixpath.basename(child.folder), 30)))
            )
            names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
            children[index] = child.model_copy(update={"branch": next(n for n in names if n not in taken)})
    return outline.model_copy(update={"children": tuple(children)})


def outline_faults(outline: CrossRepoSpec, ground: ProjectRepos) -> Iterator[str]:
    names = [child.name for child in outline.children]
    if not names:
        yield 'It has no child: under "## Children", each needs a heading such as "### api".'
    yield from (f"Several children are called {name}." for name, n in Counter(names).items() if n > 1)
    for child in outline.children:
        if fault := _place_fault(child, ground):
            yield fault
        else:
            yield from _child_faults(child, names)
            yield from _name_faults(child, outline, ground)
    graph: nx.DiGraph[str] = nx.DiGraph(
        [(on, each.name) for each in outline.children for on in each.depends_on]
    )
    if cycle := next(nx.simple_cycles(graph), None):
        yield f"These children wait for each other in a circle: {', '.join(sorted(cycle))}."
    yield from overwritten(outline, ground)
    contracts = Counter(each.name for each in outline.contracts)
    yield from (f"Several contracts are called {name}." for name, n in contracts.items() if n > 1)
    for contract in outline.contracts:
        yield from contract_faults(contract)
        if not contract.consumers:
            yield f"The contract {contract.name} has no consumer."
        for party in (each for each in contract.parties if each not in names):
            yield f"The contract {contract.name} names {party}, which is no child{suggestion(party, names)}."


def machine_faults(outline: CrossRepoSpec, ground: ProjectRepos) -> Iterator[str]:
    """What would only show in the morning, when the work is handed over."""
    for child in outline.children:
        yield from branch_faults(child, ground)
        yield from command_faults(child)
    yield from completion_faults(outline, ground)


def completion_faults(outline: CrossRepoSpec, ground: ProjectRepos) -> Iterator[str]:
    if outline.completion == "draft-pr":
        if not shutil.which("gh"):
            yield "The completion is draft-pr, which needs `gh`, and that is not installed."
        for repo in dict.fromkeys(each.repo for each in outline.children if each.repo in ground.repositories):
            if not git(ground.repositories[repo].root, "remote").line:
                yield f"The completion is draft-pr, and {repo} has no remote to push to."


def branch_faults(child: Child, ground: ProjectRepos) -> Iterator[str]:
    if other := next((each for each in ground.branches(child.repo) if _clash(each, child.branch)), None):
        yield f"{child.name} cannot have the branch {child.branch}: {child.repo} has {other} already."


def command_faults(child: Child) -> Iterator[str]:
    """Of a program that is named by a path, setup or the work itself may be the maker."""
    for found in filter(None, (_PROGRAM.match(each) for each in (child.build, child.test) if each != NONE)):
        if subprocess.run(["sh", "-c", 'command -v "$0"', found[0]], capture_output=True).returncode:
            yield f"A command of {child.name} starts with {found[0]}, which is not on the PATH."


def _place_fault(child: Child, ground: ProjectRepos) -> str | None:
    if child.repo not in (repos := list(ground.repositories)):
        return f"The child {child.name} is in none of the repositories: {listed(repos, most=50)}."
    # To git a link is a file, so no folder that passes leads out of the repository.
    files = ground.files(child.repo) if child.folder else []
    if not child.folder or any(path.startswith(f"{child.folder}/") for path in files):
        return None
    folders = {posixpath.dirname(path) for path in files}
    ending = next((each for each in sorted(folders) if each.endswith(f"/{child.folder}")), child.folder)
    guess = suggestion(ending, folders) or "; a new package belongs to a child for the whole repository"
    return f"The child {child.name} names a folder that {child.repo} has not committed{guess}."


def _child_faults(child: Child, names: list[str]) -> Iterator[str]:
    if child.test in ("", NONE):
        yield f"The child {child.name} has no test command."
    if "\n" in child.build.strip() + child.test.strip():
        yield f"A command of {child.name} has several lines; join them with `&&`."
    if not any(map(str.strip, child.criteria)):
        yield f"The child {child.name} has no acceptance criterion."
    for other in (each for each in child.depends_on if each not in names):
        yield f"The child {child.name} depends on {other}, which is no child{suggestion(other, names)}."


def _name_faults(child: Child, outline: CrossRepoSpec, ground: ProjectRepos) -> Iterator[str]:
    branch, root = child.branch, ground.repositories[child.repo].root
    is_odd = branch.startswith("-") or branch in ("HEAD", "@") or "\0" in branch
    if is_odd or git(root, "check-ref-format", f"refs/heads/{branch}", accept=(0, 1)).code:
        yield f'"{branch}" cannot name the branch of {child.name}: git does not allow it.'
    elif (prefix := branch.partition("/")[0]) in BRANCH_PREFIXES:
        yield f"The branch of {child.name} cannot start with {prefix}/: Taskplane keeps its own work there."
    for other in outline.children[: outline.children.index(child)]:
        if other.repo == child.repo and _clash(other.branch, branch):
            yield f"{other.name} and {child.name} are in one repository, so each needs a branch of its own."


def _clash(one: str, other: str) -> bool:
    """Git cannot have both `a` and `a/b`."""
    return f"{one}/".startswith(f"{other}/") or other.startswith(f"{one}/")
