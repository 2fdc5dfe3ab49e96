"""Linking the tasks of a plan.md to the children of the spec."""

import posixpath
import re
from collections.abc import Sequence

from taskplane.core.crossrepo.spec import ChildLink
from taskplane.projects.crossrepo import markdown_fields
from taskplane.projects.folder import PLAN, SPEC
from taskplane.projects.plans.plan_file import PlanFile
from taskplane.projects.steps import ProjectRun
from taskplane.tasks.ids import leading_id
from taskplane.tasks.parse.markdown import MarkdownDocument
from taskplane.tasks.task import Task
from taskplane.util.errors import UserError, with_details

_LABELS = ("Task", "Contract tests", "Refused")
_TEST = re.compile(r"`?([\w-]+)`?\s*:\s*(.+)")


def child_task_ids(plan: PlanFile) -> dict[str, str]:
    """Return the ID of each child's task."""
    return {name: form.value("Task").upper() for name, form in _child_forms(plan).items()}


def child_links(run: ProjectRun, plan: PlanFile, tasks: Sequence[Task]) -> dict[str, ChildLink]:
    """Link each task to its child. The spec and the plan are checked, as they may have been edited."""
    found, ids, spec = _child_forms(plan), child_task_ids(plan), run.batch.crossrepo.spec
    listed = {leading_id(posixpath.basename(path)) for path in plan.folders}
    pending = {task.id: task for task in tasks}
    errors = [f"Under {name}, {error}." for name, form in found.items() for error in form.errors]
    names = [child.name for child in spec.children]
    unknown = [name for name in found if name not in names]
    errors += (f"It has a task for {name}, which is not a child of the spec." for name in unknown)
    for child in spec.children:
        if ids.get(child.name) not in listed:
            errors.append(f"It has no task folder for {child.name}.")
        elif task := pending.get(ids[child.name]):
            awaited = (other for other in child.depends_on if ids.get(other) in pending)
            errors += (
                f"{task.id} does not depend on {ids[other]}, though {child.name} waits for {other}."
                for other in awaited
                if ids[other] not in task.dependencies
            )
            if task.repos != (child.repo,):
                errors.append(f"{task.id} works in other repositories than {child.repo}.")
    links = {ids[name]: _read_link(name, form) for name, form in found.items() if ids[name] in pending}
    errors += (
        f'Under {link.child}, "Contract tests" lacks a line such as "{contract.name}: tests/its_test.py".'
        for link in links.values()
        for contract in spec.contracts_of(link.child)
        if not link.refusal and contract.name not in link.contract_tests
    )
    if errors:
        raise UserError(
            with_details(f"{run.folder.display_path(PLAN)} does not fit {SPEC}:", errors),
            hint=f"correct them; or, for a new plan, cancel the project, remove {PLAN} and start it again",
        )
    return links


def assumptions_in(run: ProjectRun, plan: PlanFile) -> tuple[str, ...]:
    """Return the assumptions in the spec and the plan that no event of this run has recorded."""
    texts = [run.project.spec] if run.project.settled_questions else [run.project.spec, plan.text]
    sections = (markdown_fields.entries(MarkdownDocument(text), "Assumptions") for text in texts)
    return tuple(entry for entries in sections for entry in entries)


def child_link(child: str, contract_tests: dict[str, str], objections: Sequence[str]) -> ChildLink:
    refusal = "\n".join(["its plan has not passed the check against the spec", *objections])
    return ChildLink(child=child, contract_tests=contract_tests, refusal=refusal if objections else "")


def _child_forms(plan: PlanFile) -> dict[str, markdown_fields.LabelledLines]:
    return dict(markdown_fields.child_forms(MarkdownDocument(plan.text), _LABELS))


def _read_link(child: str, form: markdown_fields.LabelledLines) -> ChildLink:
    tests = filter(None, map(_TEST.fullmatch, form.entries("Contract tests")))
    files = {found[1]: markdown_fields.unquoted(found[2]) for found in tests}
    return child_link(child, files, form.entries("Refused"))
