"""A report as Markdown: what matters most comes first, and no section is empty."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby

from taskplane.core.events import OPERATOR, PLAYBOOK, SUPERVISOR
from taskplane.core.state.recovery import Recovery
from taskplane.util.text import counted, dollars, duration, listed
from taskplane.views.questions import QuestionStatus
from taskplane.views.report.escaping import code, item, nested, table, text
from taskplane.views.report.model import BatchReport, ChangeSummary, FileChange, ReviewReport, TaskReport
from taskplane.views.report.project import (
    assumptions,
    children,
    contract_changes,
    heading,
    phases,
    project_overview,
    unresolved,
)
from taskplane.views.spending import Spending, money
from taskplane_supervisor.remedies import EFFECTS

_STUCK = ("held", "failed", "blocked", "skipped")
_OPEN = ("running", "merging", "pending")
_CHOOSERS = {OPERATOR: "The operator", PLAYBOOK: "A playbook", SUPERVISOR: "The supervisor agent"}
_MOST_FILES, _MOST_FINDINGS, _MOST_DETAILS = 25, 5, 10


def markdown(report: BatchReport, most: int | None = None) -> str:
    """With `most`, no list or table has more entries than that."""
    sections = {
        "Phases": _list(phases(report), None),
        "Unresolved": _list(unresolved(report), most),
        "What to do next": _list([item("", step) for step in report.next_steps], most),
        "Children": _list(children(report), most),
        "Assumptions": _list(assumptions(report), most),
        "Contract changes": _list(contract_changes(report), most),
        "Problems": _list(_problems(report), most),
        "Did not land": _list(_not_landed(report, _STUCK), most),
        "Under way" if report.running else "Unfinished": _list(_not_landed(report, _OPEN), most),
        "Landed": _landed(report, most),
        "Worth a look": _list(_cautions(report), most),
        "Changes to existing tests": _list(_suite_changes(report.tasks), most),
        "Repositories": _repositories(report, most),
        "Reviews": _list([_reviews(task) for task in report.tasks if task.reviews], most),
        "Consultations": _consultations(report, most),
        "Recoveries": _list(_recoveries(report), most),
        "Time and cost by role": _roles(report),
        "Files changed": _files(report, most),
    }
    parts = [heading(report), "\n".join([*project_overview(report), _state(report), *_overview(report)])]
    return "\n\n".join([*parts, *(f"## {name}\n\n{body}" for name, body in sections.items() if body)]) + "\n"


def markdown_within(report: BatchReport, size: int) -> str:
    """With lists as long as fit in `size` bytes; with none at all, if need be."""
    most = max(report.total_tasks * 3, len(report.recoveries), 100)
    while len((written := markdown(report, most)).encode()) > size and most:
        most = most * 3 // 4
    return written


def task_lists(task: TaskReport) -> dict[str, list[str]]:
    """What the readers of one task's pull request should know, by heading."""
    return {
        "Worth a look": [item("", each.text) for each in task.remarks],
        "Changes to existing tests": list(_suite_changes([task])),
        "Reviews": [_reviews(task)] if task.reviews else [],
    }


def _state(report: BatchReport) -> str:
    verified = Counter(task.verified for task in report.tasks)
    tally = {"landed verified": verified[True], "landed unverified": verified[False]}
    tally |= {status: count for status, count in report.counts.items() if status != "succeeded"}
    state = "Its engine died" if report.engine_died else "Still running" if report.running else report.phase
    has_work = report.counts["pending"] or (report.result and report.result.state == "unfinished")
    why = ", with its budget spent" if report.over_budget and has_work else ""
    counts = ", ".join(f"{n} {name}" for name, n in tally.items() if n)
    if not report.result:
        return f"- **{state.capitalize()}{why}:** {counts}"
    # That of a project which has ended is in the heading.
    facts = [(state.lower() + why) * (report.result.state == "unfinished"), counts]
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
    so_far = " so far" * report.running
    yield (
        f"- **Time:** {_time(report.seconds)}{so_far} from {start:%Y-%m-%d %H:%M %Z};"
        f" {_time(report.lane_seconds)} in lanes"
    )
    if (usage := report.usage).calls:
        budget = f", of a budget of {dollars(report.budget_usd)}" if report.budget_usd else ""
        unpriced = f"; no price is known for {usage.unpriced_calls} of {counted(usage.calls, 'call')}"
        is_partial = usage.cost_usd is not None and usage.unpriced_calls
        yield f"- **Cost:** {money(usage)}{budget}{unpriced if is_partial else ''}"


def _problems(report: BatchReport) -> Iterator[str]:
    for each in report.questions:
        if not each.task_id:
            yield nested(item("", each.gist), [_question(each)])
    yield from (item("", problem) for problem in report.problems)


def _not_landed(report: BatchReport, statuses: Sequence[str]) -> Iterator[str]:
    questions = {each.task_id: each for each in report.questions}
    for status in statuses:
        for task in (task for task in report.tasks if task.status == status):
            was = "was " * (report.engine_died and status in ("running", "merging"))
            head = f"- **{text(task.task_id)} {was}{status}:** {text(task.title)}"
            if not task.attempts:
                yield head + (f" ({text(task.reason)})" if task.reason and status != "skipped" else "")
                continue
            effort = [f"on {text(task.node)}"] if task.node and status == "running" else []
            effort += [f"{_time(task.lane_seconds or 0)} in lanes"]
            effort += [_retries(task.retries)] * bool(task.retries)
            effort += [f"cost {money(task.usage)}"] * bool(_cost(report, task.usage))
            details = [item("Why: ", task.reason)] if task.reason else []
            if task.awaits_node:
                details.append(item("It waits for ", task.awaits_node))
            if question := questions.get(task.task_id):
                details.append(_question(question))
            if task.saved_branch and status != "running":
                where = f" in {text(listed(task.saved_repo_ids))}" if task.saved_repo_ids else ""
                details.append(f"- Its work is saved on {code(task.saved_branch)}{where}")
            yield nested(f"{head} ({', '.join(effort)})", details)


def _question(question: QuestionStatus) -> str:
    options = [
        f"- {code(each.choice)}{' (recommended)' * (each.choice == question.recommended)}: {each.does}"
        for each in question.options
    ]
    return nested(f"- Question {question.id} waits for your choice:", options)


def _landed(report: BatchReport, most: int | None) -> str:
    tasks = [task for task in report.tasks if task.status == "succeeded"]
    rows = [
        (
            text(task.task_id),
            text(task.title),
            "yes" if task.verified else "**no**",
            *_size(task.changes),
            str(task.retries or ""),
            "" if task.lane_seconds is None else _time(task.lane_seconds),
            _cost(report, task.usage),
        )
        for task in tasks
    ]
    return _table(("Task", "Title", "Verified", "Files", "Lines", "Retries", "Time", "Cost"), rows, most)


def _cautions(report: BatchReport) -> Iterator[str]:
    notes = defaultdict[tuple[str, str], list[str]](list)  # The tasks of which each is true.
    for task in (task for task in report.tasks if task.status == "succeeded"):
        if not task.verified:
            notes[" landed unverified", task.reason or "no check is set"].append(task.task_id)
        elif task.reason:
            notes["", task.reason].append(task.task_id)
    for task in report.tasks:
        for remark in task.remarks:
            notes["", remark.text].append(task.task_id)
    yield from (item("**Red before the batch:** ", failure) for failure in report.base_failures)
    yield from (item("**Red on the orch branch:** ", failure) for failure in report.branch_failures)
    if report.flaky_tests:
        yield f"- **Flaky:** {listed([code(name) for name in report.flaky_tests], most=20)}"
    yield from (item(f"**{text(listed(ids))}{how}:** ", words) for (how, words), ids in notes.items())


def _suite_changes(tasks: Sequence[TaskReport]) -> Iterator[str]:
    for task in tasks:
        for each in task.suite_changes:
            what = f"{code(each.test)} in {code(each.file)}" if each.test else code(each.file)
            scope = "in its scope" if each.in_scope else "outside its scope"
            approval = ", approved by the reviewer" if each.reviewed else ""
            yield f"- **{text(task.task_id)}** {each.kind} {what} ({scope}{approval})"


def _repositories(report: BatchReport, most: int | None) -> str:
    rows = [
        (text(repo.repo_id), text(listed(repo.landed_task_ids)), *_size(repo.changes))
        for repo in report.repos
        if repo.landed_task_ids or (repo.changes and repo.changes.files)
    ]
    return _table(("Repository", "Tasks", "Files", "Lines"), rows, most)


def _reviews(task: TaskReport) -> str:
    """Plain approvals are only counted."""
    tally = Counter(review.verdict for review in task.reviews)
    head = f"- **{text(task.task_id)}:** {', '.join(f'{n} {verdict}' for verdict, n in tally.items())}"
    by_subject: dict[str, list[ReviewReport]] = {}
    for review in task.reviews:
        by_subject.setdefault(review.subject, []).append(review)
    details = []
    for subject, rounds in by_subject.items():
        said = [
            words
            for each in rounds
            for words in [f"{found.severity}: {found.text}" for found in each.findings]
            or [each.summary] * (not each.passed)
        ]
        if said:
            verdicts = " → ".join(each.verdict for each in rounds)
            findings = [f"- {text(words)}" for words in dict.fromkeys(said) if words]
            details.append(nested(f"- {text(f'{subject}: {verdicts}')}", _first(findings, _MOST_FINDINGS)))
    return nested(head, _first(details, _MOST_DETAILS))


def _consultations(report: BatchReport, most: int | None) -> str:
    rows = [
        (
            text(each.task_id),
            text(each.title),
            text(each.answer or f"none ({each.status})"),
            "" if each.lane_seconds is None else _time(each.lane_seconds),
            _cost(report, each.usage),
        )
        for each in report.consultations
    ]
    return _table(("Who", "Asked to", "Answer", "Time", "Cost"), rows, most)


def _recoveries(report: BatchReport) -> Iterator[str]:
    """Each trouble once, with all that was tried against it."""
    troubles: dict[tuple[str, str], list[str]] = {}
    for each in report.recoveries:
        what = each.evidence.strip().partition("\n")[0] or (each.symptom or "").replace("_", " ")
        troubles.setdefault((each.task_id or "The batch", what), []).append(_remedy(each))
    for (subject, what), remedies in troubles.items():
        runs = [(remedy, len(list(run))) for remedy, run in groupby(remedies)]
        lines = [f"- {remedy}" + f" ({count} times)" * (count > 1) for remedy, count in runs]
        yield nested(item(f"**{text(subject)}:** ", what), _first(lines, _MOST_DETAILS))


def _remedy(recovery: Recovery) -> str:
    who = _CHOOSERS.get(recovery.by) or text(recovery.by)
    why = f". Why: {text(recovery.why)}" if recovery.why and recovery.by != PLAYBOOK else ""
    return f"{who} chose {code(recovery.remedy)}: {EFFECTS[recovery.remedy].does}{why}"


def _roles(report: BatchReport) -> str:
    rows = [
        (
            text(each.role),
            str(each.usage.calls),
            _time(each.seconds),
            *(
                "" if not report.usage.input_tokens else "unknown" if count is None else f"{count:,}"
                for count in (each.usage.input_tokens, each.usage.output_tokens)
            ),
            _cost(report, each.usage),
        )
        for each in report.roles
    ]
    return _table(("Role", "Calls", "Time", "Tokens in", "Tokens out", "Cost"), rows, None)


def _files(report: BatchReport, most: int | None) -> str:
    """The largest changes first."""
    authors: dict[tuple[str | None, str], list[str]] = {}
    for task in report.tasks:
        for file in task.changes.files if task.changes else ():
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
    most = _MOST_FILES if most is None else min(most, _MOST_FILES)
    return _table(("Repository", "File", "Lines", "Tasks"), rows, most)


def _size(changes: ChangeSummary | None) -> tuple[str, str]:
    return (str(changes.files_changed), _lines(changes)) if changes else ("unknown", "unknown")


def _lines(changes: ChangeSummary) -> str:
    parts = [_plus_minus(changes)] * (changes.files_changed > changes.binary_files)
    return ", ".join(parts + [f"{changes.binary_files} binary"] * bool(changes.binary_files))


def _plus_minus(change: ChangeSummary | FileChange) -> str:
    return f"+{change.lines_added:,} -{change.lines_removed:,}"


def _cost(report: BatchReport, usage: Spending) -> str:
    """Nothing if no cost at all is known: the overview says that once."""
    return money(usage) if usage.calls and report.cost_usd is not None else ""


def _time(seconds: float) -> str:
    return "under 1 s" if seconds < 1 else duration(seconds)


def _retries(count: int) -> str:
    return "1 retry" if count == 1 else f"{count} retries"


def _first(items: list[str], most: int | None) -> list[str]:
    shown = items[:most]
    return shown + [f"- and {len(items) - len(shown):,} more"] * (len(shown) < len(items))


def _list(items: Iterable[str], most: int | None) -> str:
    return "\n".join(_first(list(items), most))


def _table(head: Sequence[str], rows: Sequence[Sequence[str]], most: int | None) -> str:
    shown = rows[:most]
    return table(head, shown) + f"\n\nAnd {len(rows) - len(shown):,} more." * (len(shown) < len(rows))
