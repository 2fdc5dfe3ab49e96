"""What code can tell of a child's plan, held against the spec."""

import posixpath
from collections.abc import Iterator

from taskplane.core.crossrepo.spec import Child
from taskplane.core.projects.plan_answers import PlanDraft
from taskplane.core.scheduling.file_scopes import matcher
from taskplane.projects.plans.lint import deliberate_gaps
from taskplane.projects.plans.task_folders import graph_faults
from taskplane.projects.steps import ProjectRun
from taskplane.tasks.parse.file_scope import normalize_scope_path


def placed(run: ProjectRun, child: Child, draft: PlanDraft) -> PlanDraft:
    """With its task as the child's, and each path from the root of its repository."""
    repository, prefix = run.layout.repositories[child.repo], f"{child.repo}/"
    written = [*draft.contract_tests.values(), *(path for task in draft.tasks for path in task.file_scope)]
    is_folder = any(prefix in path for path in written) and any(
        path.startswith(prefix) for path in repository.blobs(run.batch.commits[child.repo])
    )

    def tidy(path: str) -> str:
        path = posixpath.normpath(normalize_scope_path(path.partition("::")[0]))
        return path if is_folder else path.removeprefix(prefix)

    own = {"key": child.name, "repo": child.repo, "depends_on": ()}
    tasks = (
        each.model_copy(update=own | {"file_scope": tuple(map(tidy, each.file_scope))})
        for each in draft.tasks
    )
    shared = [each.name for each in run.batch.crossrepo.spec.contracts_of(child.name)]
    tests = {
        name: tidy(path) for name, path in draft.contract_tests.items() if name in shared and path.strip()
    }
    return draft.model_copy(update={"tasks": tuple(tasks), "contract_tests": tests})


def plan_faults(run: ProjectRun, child: Child, draft: PlanDraft) -> Iterator[str]:
    outline, covered = run.batch.crossrepo.spec, {each.criterion for each in draft.covers}
    if len(draft.tasks) > 1:
        yield f"It has {len(draft.tasks)} tasks, and a child is one."
    yield from graph_faults(run, draft.tasks[:1])
    for number, criterion in enumerate(child.criteria, 1):
        if number not in covered:
            yield f"It names nothing that meets criterion {number}: {criterion}"
    for contract in outline.contracts_of(child.name):
        if not (file := draft.contract_tests.get(contract.name)):
            yield f"It names no test for the contract {contract.name}."
        elif "*" in file or file in map(child.fixture, (contract.note, *contract.files)):
            yield f"It names {file} for the contract {contract.name}, and that is not the file of a test."
    is_off_limits = matcher(outline.off_limits(child))
    paths = (*(path for task in draft.tasks for path in task.file_scope), *draft.contract_tests.values())
    for path in dict.fromkeys(paths):
        if path.startswith(("/", "../")) or not child.holds(path):
            yield f"It changes {path}, which is not within {child.name}."
        elif any(
            is_off_limits(f"{start}{path}{end}") for start in ("", f"{child.repo}/") for end in ("", "/")
        ):
            yield f"It changes {path}, which is out of scope, or another child's."
    if run.commission.deliberate:
        yield from deliberate_gaps(draft)
