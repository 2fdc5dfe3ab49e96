"""The supervisor agent's attempt: it reads what went wrong with a task, and advises."""

from contextlib import suppress
from pathlib import Path

from taskplane.agents.adapters.base import SHELL
from taskplane.agents.roles import SUPERVISOR, WORKER
from taskplane.core.events import AdviceGiven
from taskplane.core.models.reviews import Advice
from taskplane.runner.attempt_context import AttemptAborted, AttemptContext
from taskplane.runner.calls.call_spec import CallSpec
from taskplane.runner.calls.read_only_call import ask_judge, patch_facts
from taskplane.runner.calls.retries import RetryingCaller
from taskplane.runner.job import SupervisorJob
from taskplane.tasks.task import PROMPT_FILE, STATUS_FILE
from taskplane_supervisor.remedies import AGENTS_TIERS, EFFECTS

_FILE_LENGTH = 60_000


def advise(bench: AttemptContext[SupervisorJob]) -> str:
    job, commits = bench.job, {repo: tree.saved or tree.tip for repo, tree in bench.trees.items()}
    if any(seat.agent.protocol == SHELL for seat in job.seats.values()):
        raise AttemptAborted("gave_up", "the shell agent can neither give nor take any")
    for repo, tree in bench.trees.items():  # With no setup, which may be the very thing that fails.
        tree.reset(commits[repo])
    bench.check_out_references()
    bench.begin()
    facts = {
        "guiding": job.troubles[-1].remedy == "guide",
        "troubles": job.troubles,
        "roster": job.roster,
        "worker": job.seats[WORKER.name],
        "rejection": job.rejection,
        "reviews": [review for review in job.reviews if review.verdict and not review.passed],
        "prompt": _beginning(bench.task_dir / PROMPT_FILE),
        "status": _beginning(bench.task_dir / STATUS_FILE),
        "transcript": bench.transcript.tail(),
        "remedies": {name: EFFECTS[name] for name in AGENTS_TIERS},
        **patch_facts(bench, {repo: tree.fork() for repo, tree in bench.trees.items()}),
    }
    brief = CallSpec(SUPERVISOR, job.seats[SUPERVISOR.name], job.subject.repos[0], facts, judged=commits)
    ruling = ask_judge(bench, RetryingCaller(bench), brief, Advice)
    if not ruling.answer:
        raise AttemptAborted("gave_up", ruling.complaint)
    bench.transcript.note(f"The cause: {ruling.answer.cause}")
    bench.transcript.note(f"The remedy: {ruling.answer.remedy}. {ruling.answer.approach}")
    bench.report(AdviceGiven, advice=ruling.answer)
    return ""


def _beginning(path: Path) -> str:
    """Whatever state the file is in, as that may be the trouble."""
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_FILE_LENGTH)
    return "(The file is missing.)"
