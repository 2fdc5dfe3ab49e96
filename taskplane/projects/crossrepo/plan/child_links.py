"""Which task of a plan.md is which child's."""

import posixpath
import re
from collections.abc import Sequence

from taskplane.core.crossrepo.spec import ChildLink
from taskplane.projects.crossrepo import labelled_lines
from taskplane.projects.folder import PLAN, SPEC
from taskplane.projects.plans.plan_file import PlanFile
from taskplane.projects.steps import ProjectRun
from taskplane.tasks.ids import leading_id
from taskplane.tasks.parse.markdown import MarkdownDocument
from taskplane.tasks.task import Task
from taskplane.util.errors import UserError, with_details

_LABELS = ("Task", "Contract tests", "Refused")
_TEST = re.compile(r"`?([\w-]+)`?\s*:\s*(.+)")


def task_ids(plan: PlanFile) -> dict[str, str]:
    """By child."""
    return {
        name: form.value("Task").upper()
        for name, form in labelled_lines.child_forms(MarkdownDocument(plan.text), _LABELS)
    }


def duties_of(run: ProjectRun, plan: PlanFile, tasks: Sequence[Task]) -> dict[str, ChildLink]:
    """By task. The spec and the plan may have been edited since they were written."""
    found, outline = (
        dict(labelled_lines.child_forms(MarkdownDocument(plan.text), _LABELS)),
        run.batch.crossrepo.spec,
    )
    ids = task_ids(plan)
    listed = {leading_id(posixpath.basename(each)) for each in plan.folders}
    pending = {task.id: task for task in tasks}
    faults = [f"Under {name}, {fault}." for name, form in found.items() for fault in form.faults]
    names = [child.name for child in outline.children]
    faults += (
        f"It has a task for {name}, which is no child of the spec." for name in found if name not in names
    )
    for child in outline.children:
        if ids.get(child.name) not in listed:
            faults.append(f"It has no task folder for {child.name}.")
        elif task := pending.get(ids[child.name]):
            awaited = (other for other in child.depends_on if ids.get(other) in pending)
            faults += (
                f"{task.id} does not depend on {ids[other]}, though {child.name} waits for {other}."
                for other in awaited
                if ids[other] not in task.dependencies
            )
            if task.repos != (child.repo,):
                faults.append(f"{task.id} works in other repositories than {child.repo}.")
    duties = {ids[name]: _duty(name, form) for name, form in found.items() if ids[name] in pending}
    faults += (
        f'Under {duty.child}, "Contract tests" lacks a line such as "{contract.name}: tests/its_test.py".'
        for duty in duties.values()
        for contract in outline.contracts_of(duty.child)
        if not duty.refusal and contract.name not in duty.contract_tests
    )
    if faults:
        raise UserError(
            with_details(f"{run.folder.shown(PLAN)} does not fit {SPEC}:", faults),
            hint=f"correct them; or, to plan anew, cancel the project, remove {PLAN} and start it again",
        )
    return duties


def assumptions_in(run: ProjectRun, plan: PlanFile) -> tuple[str, ...]:
    """Those that no event of this run holds."""
    texts = [run.project.spec, *[plan.text] * (not run.project.settled_questions)]
    return tuple(
        entry for text in texts for entry in labelled_lines.entries(MarkdownDocument(text), "Assumptions")
    )


def refusal(objections: Sequence[str]) -> str:
    return (
        "\n".join(["its plan has not passed the check against the spec", *objections]) if objections else ""
    )


def _duty(child: str, form: labelled_lines.Form) -> ChildLink:
    tests = filter(None, map(_TEST.fullmatch, form.entries("Contract tests")))
    return ChildLink(
        child=child,
        contract_tests={found[1]: labelled_lines.unquoted(found[2]) for found in tests},
        refusal=refusal(form.entries("Refused")),
    )
