"""Writes a report as Markdown. The most important sections come first, and empty ones are left out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby

from taskplane.core.events import OPERATOR, PLAYBOOK, SUPERVISOR
from taskplane.core.state.recovery import Recovery
from taskplane.sandbox.names import BACKEND_DESCRIPTIONS
from taskplane.util.text import counted, dollars, duration, listed
from taskplane.views.questions import QuestionStatus
from taskplane.views.report import project as parts
from taskplane.views.report.escaping import code, item, nested, table, text
from taskplane.views.report.model import BatchReport, ChangeSummary, FileChange, ReviewReport, TaskReport
from taskplane.views.report.task_items import account_items, accounts, attention_sections
from taskplane.views.spending import Spending, format_cost
from taskplane_supervisor.remedies import REMEDY_TEXTS

_CHOOSERS = {OPERATOR: "The operator", PLAYBOOK: "A playbook", SUPERVISOR: "The supervisor agent"}
_MAX_FILES, _MAX_FINDINGS, _MAX_DETAILS = 25, 5, 10


def markdown(report: BatchReport, most: int | None = None) -> str:
    """Write the report. With `most`, no list or table has more than that many entries."""
    project, open_heading = report.project_status, "Under way" if report.running else "Unfinished"
    sections = {
        "Serious findings that are still open": project
        and _list([item("", text) for text in project.serious_findings], None),
        "Phases": _list(parts.phase_items(report), None),
        "Unresolved": project and _list([item("", detail) for detail in project.details], most),
        "What to do next": _list([item("", step) for step in report.next_steps], most),
        "Children": project and _list(map(parts.child_item, project.children), most),
        "Assumptions": project and _list(map(parts.assumption_item, project.assumptions), most),
        "Contract changes": project and _list(map(parts.contract_item, project.contract_changes), most),
        "Problems": _list(_problems(report), most),
        "Did not land": _list(_not_landed(report, "held", "failed", "blocked", "skipped"), most),
        open_heading: _list(_not_landed(report, "stopped", "running", "merging", "pending"), most),
        **{heading: _list(items, most) for heading, items in attention_sections(report.tasks).items()},
        "Minor findings of the validation": _list(parts.minor_finding_items(report), most),
        "Worth a look": _list(_cautions(report), most),
        "Landed": _landed(report, most),
        "What was done": _list(accounts(report.tasks), most),
        "Repositories": _repositories(report, most),
        "Reviews": _list([_reviews(task) for task in report.tasks if task.reviews], most),
        "Consultations": _consultations(report, most),
        "Recoveries": _list(_recoveries(report), most),
        "Time and cost by role": _roles(report),
        "Files changed": _files(report, most),
    }
    overview = "\n".join([*parts.project_overview(report), _state(report), *_overview(report)])
    bodies = [f"## {name}\n\n{body}" for name, body in sections.items() if body]
    return "\n\n".join([_heading(report), overview, *bodies]) + "\n"


def markdown_within(report: BatchReport, size: int) -> str:
    """Write the report with its lists shortened, to nothing if need be, until it fits in `size` bytes."""
    most = max(report.total_tasks * 3, len(report.recoveries), 100)
    while len((written := markdown(report, most)).encode()) > size and most:
        most = most * 3 // 4
    return written


def task_sections(task: TaskReport) -> dict[str, list[str]]:
    """Return the list items for one task's pull request, by heading."""
    return {
        "What was done": account_items(task),
        **attention_sections([task]),
        "Worth a look": [item("", remark.text) for remark in task.remarks],
        "Reviews": [_reviews(task)] if task.reviews else [],
    }


def _heading(report: BatchReport) -> str:
    if not (report.project and report.result):
        landed = f"{report.counts['succeeded']} of {counted(report.total_tasks, 'task')} landed"
        return f"# Batch {text(report.batch_id)}: {landed}"
    kind = {"autopilot": "Project", "review": "Review of"}.get(report.result.mode, "Planning of")
    return f"# {kind} {text(report.project)}: {report.result.words}"


def _state(report: BatchReport) -> str:
    verified = Counter(task.verified for task in report.tasks)
    tally = {"landed verified": verified[True], "landed unverified": verified[False]}
    tally |= {status: count for status, count in report.counts.items() if status != "succeeded"}
    phase = "Still running" if report.running else report.phase
    state = "Its engine died" if report.engine_died else phase
    has_work = report.counts["pending"] or (report.result and report.result.state == "unfinished")
    why = ", with its budget spent" if report.over_budget and has_work else ""
    counts = ", ".join(f"{n} {name}" for name, n in tally.items() if n)
    if not report.result:
        return f"- **{state.capitalize()}{why}:** {counts}"
    # The state of a project that has ended is in the heading.
    facts = [state.lower() + why if report.result.state == "unfinished" else "", counts]
    return "; ".join(filter(None, [f"- **Run:** {text(report.batch_id)}", *facts]))


def _overview(report: BatchReport) -> Iterator[str]:
    if report.integrated_at:
        yield f"- **Work:** integrated into {listed([code(name) for name in report.integrated_into])}"
    elif report.orch_branch and report.counts["succeeded"]:
        has_children = report.result and report.result.has_children
        yield f"- **Work:** on {code(report.orch_branch)}" + ("" if has_children else ", not yet integrated")
    lost = f"git no longer has the merge commits of {text(listed(report.uncounted_task_ids))}"
    if changes := report.changes:
        size = ", ".join(filter(None, [counted(changes.files_changed, "file"), _lines(changes)]))
        yield f"- **Changes:** {size}" + (f", and more: {lost}" if report.uncounted_task_ids else "")
    elif report.uncounted_task_ids:
        yield f"- **Changes:** unknown, as {lost}"
    start = datetime.fromtimestamp(report.started_at / 1000).astimezone()
    elapsed = _time(report.seconds) + (" so far" if report.running else "")
    yield f"- **Time:** {elapsed} from {start:%Y-%m-%d %H:%M %Z}; {_time(report.lane_seconds)} in lanes"
    if (usage := report.usage).calls:
        budget = f", of a budget of {dollars(report.budget_usd)}" if report.budget_usd else ""
        unpriced = f"; no price is known for {usage.unpriced_calls} of {counted(usage.calls, 'call')}"
        is_partial = usage.cost_usd is not None and usage.unpriced_calls
        yield f"- **Cost:** {format_cost(usage)}{budget}{unpriced if is_partial else ''}"
    yield f"- **Sandbox:** {BACKEND_DESCRIPTIONS[report.sandbox]}"


def _problems(report: BatchReport) -> Iterator[str]:
    for question in report.questions:
        if not question.task_id:
            yield nested(item("", question.gist), [_question(question)])
    yield from (item("", problem) for problem in report.problems)


def _not_landed(report: BatchReport, *statuses: str) -> Iterator[str]:
    questions = {question.task_id: question for question in report.questions}
    for status in statuses:
        tasks = [task for task in report.tasks if task.status == status]
        yield from (_unlanded_task(report, task, questions.get(task.task_id)) for task in tasks)


def _unlanded_task(report: BatchReport, task: TaskReport, question: QuestionStatus | None) -> str:
    head = f"- **{text(task.task_id)} {task.status}:** {text(task.title)}"
    if not task.attempts:
        return f"{head} ({text(task.reason)})" if task.reason and task.status != "skipped" else head
    effort = [f"on {text(task.node)}"] if task.node and task.status == "running" else []
    effort.append(f"{_time(task.lane_seconds or 0)} in lanes")
    if task.retries:
        effort.append("1 retry" if task.retries == 1 else f"{task.retries} retries")
    if cost := _cost(report, task.usage):
        effort.append(f"cost {cost}")
    details = [item("Why: ", task.reason)] if task.reason else []
    if task.awaits_node:
        details.append(item("It waits for ", task.awaits_node))
    if question:
        details.append(_question(question))
    if task.saved_branch and task.status != "running":
        where = f" in {text(listed(task.saved_repo_ids))}" if task.saved_repo_ids else ""
        details.append(f"- Its work is saved on {code(task.saved_branch)}{where}")
    return nested(f"{head} ({', '.join(effort)})", details)


def _question(question: QuestionStatus) -> str:
    mark = {question.recommended: " (recommended)"}
    options = [f"- {code(opt.choice)}{mark.get(opt.choice, '')}: {opt.does}" for opt in question.options]
    return nested(f"- Question {question.id} waits for your choice:", options)


def _landed(report: BatchReport, most: int | None) -> str:
    rows = [
        (
            text(task.task_id),
            text(task.title),
            "yes" if task.verified else "**no**",
            *_size(task.changes),
            str(task.retries or ""),
            _time(task.lane_seconds),
            _cost(report, task.usage),
        )
        for task in report.tasks
        if task.status == "succeeded"
    ]
    return _table(("Task", "Title", "Verified", "Files", "Lines", "Retries", "Time", "Cost"), rows, most)


def _cautions(report: BatchReport) -> Iterator[str]:
    notes = defaultdict[tuple[str, str], list[str]](list)  # Each note, with the tasks that it applies to.
    for task in report.tasks:
        if task.status == "succeeded" and not task.verified:
            notes[" landed unverified", task.reason or "no check is set"].append(task.task_id)
        elif task.status == "succeeded" and task.reason:
            notes["", task.reason].append(task.task_id)
    for task in report.tasks:
        for remark in task.remarks:
            notes["", remark.text].append(task.task_id)
    yield from (item("**Failing before the batch:** ", failure) for failure in report.base_failures)
    yield from (item("**Checks fail on the orch branch:** ", failure) for failure in report.branch_failures)
    if report.flaky_tests:
        yield f"- **Flaky:** {listed([code(name) for name in report.flaky_tests], most=20)}"
    yield from (item(f"**{text(listed(ids))}{how}:** ", note) for (how, note), ids in notes.items())


def _repositories(report: BatchReport, most: int | None) -> str:
    rows = [
        (text(repo.repo_id), text(listed(repo.landed_task_ids)), *_size(repo.changes))
        for repo in report.repos
        if repo.landed_task_ids or (repo.changes and repo.changes.files)
    ]
    return _table(("Repository", "Tasks", "Files", "Lines"), rows, most)


def _reviews(task: TaskReport) -> str:
    """Count a task's verdicts, and list the findings. An approval without findings is only counted."""
    tally = Counter(review.verdict for review in task.reviews)
    head = f"- **{text(task.task_id)}:** {', '.join(f'{n} {verdict}' for verdict, n in tally.items())}"
    by_subject: dict[str, list[ReviewReport]] = {}
    for review in task.reviews:
        by_subject.setdefault(review.subject, []).append(review)
    details = []
    for subject, rounds in by_subject.items():
        said = []
        for review in rounds:
            said += [f"{finding.severity}: {finding.text}" for finding in review.findings]
            if not (review.findings or review.passed):
                said.append(review.summary)
        if said:
            verdicts = " → ".join(review.verdict for review in rounds)
            findings = [f"- {text(line)}" for line in dict.fromkeys(said) if line]
            details.append(nested(f"- {text(f'{subject}: {verdicts}')}", _truncated(findings, _MAX_FINDINGS)))
    return nested(head, _truncated(details, _MAX_DETAILS))


def _consultations(report: BatchReport, most: int | None) -> str:
    rows = []
    for call in report.consultations:
        texts = map(text, (call.task_id, call.title, call.answer or f"none ({call.status})"))
        rows.append((*texts, _time(call.lane_seconds), _cost(report, call.usage)))
    return _table(("Who", "Asked to", "Answer", "Time", "Cost"), rows, most)


def _recoveries(report: BatchReport) -> Iterator[str]:
    """List each problem once, with every recovery action that was tried."""
    problems: dict[tuple[str, str], list[str]] = {}
    for step in report.recoveries:
        what = step.evidence.strip().partition("\n")[0] or (step.symptom or "").replace("_", " ")
        problems.setdefault((step.task_id or "The batch", what), []).append(_recovery_action(step))
    for (subject, what), actions in problems.items():
        runs = [(action, len(list(run))) for action, run in groupby(actions)]
        lines = [f"- {action} ({count} times)" if count > 1 else f"- {action}" for action, count in runs]
        yield nested(item(f"**{text(subject)}:** ", what), _truncated(lines, _MAX_DETAILS))


def _recovery_action(recovery: Recovery) -> str:
    who = _CHOOSERS.get(recovery.by) or text(recovery.by)
    why = f". Why: {text(recovery.why)}" if recovery.why and recovery.by != PLAYBOOK else ""
    return f"{who} chose {code(recovery.remedy)}: {REMEDY_TEXTS[recovery.remedy].does}{why}"


def _roles(report: BatchReport) -> str:
    rows = []
    for role in report.roles:
        counts = (role.usage.input_tokens, role.usage.output_tokens)
        tokens = ["unknown" if count is None else f"{count:,}" for count in counts]
        if not report.usage.input_tokens:
            tokens = ["", ""]
        calls, cost = str(role.usage.calls), _cost(report, role.usage)
        rows.append((text(role.role), calls, _time(role.seconds), *tokens, cost))
    return _table(("Role", "Calls", "Time", "Tokens in", "Tokens out", "Cost"), rows, None)


def _files(report: BatchReport, most: int | None) -> str:
    """Return the table of changed files, largest changes first."""
    authors: dict[tuple[str | None, str], list[str]] = {}
    for task in report.tasks:
        if task.changes:
            for file in task.changes.files:
                authors.setdefault((file.repo_id, file.path), []).append(task.task_id)
    files = report.changes.files if report.changes else []
    rows = [
        (
            text(file.repo_id or ""),
            " → ".join(code(path) for path in (file.renamed_from, file.path) if path),
            "binary" if file.binary else _plus_minus(file),
            text(listed(authors[file.repo_id, file.path], most=3)),
        )
        for file in sorted(files, key=lambda file: (-file.lines_added - file.lines_removed, file.path))
    ]
    most = _MAX_FILES if most is None else min(most, _MAX_FILES)
    return _table(("Repository", "File", "Lines", "Tasks"), rows, most)


def _size(changes: ChangeSummary | None) -> tuple[str, str]:
    return (str(changes.files_changed), _lines(changes)) if changes else ("unknown", "unknown")


def _lines(changes: ChangeSummary) -> str:
    counts = [_plus_minus(changes)] if changes.files_changed > changes.binary_files else []
    if changes.binary_files:
        counts.append(f"{changes.binary_files} binary")
    return ", ".join(counts)


def _plus_minus(change: ChangeSummary | FileChange) -> str:
    return f"+{change.lines_added:,} -{change.lines_removed:,}"


def _cost(report: BatchReport, usage: Spending) -> str:
    """Return the cost, or "" if no cost in the batch is known, which the overview says once."""
    return format_cost(usage) if usage.calls and report.cost_usd is not None else ""


def _time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return "under 1 s" if seconds < 1 else duration(seconds)


def _truncated(items: list[str], most: int | None) -> list[str]:
    shown = items[:most]
    return shown if shown == items else [*shown, f"- and {len(items) - len(shown):,} more"]


def _list(items: Iterable[str], most: int | None) -> str:
    return "\n".join(_truncated(list(items), most))


def _table(head: Sequence[str], rows: Sequence[Sequence[str]], most: int | None) -> str:
    shown = rows[:most]
    return table(head, shown) + (
        f"\n\nAnd {len(rows) - len(shown):,} more." if len(shown) < len(rows) else ""
    )
