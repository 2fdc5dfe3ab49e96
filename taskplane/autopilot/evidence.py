"""Running the project's own tools on the work, and telling which of their complaints are the work's."""

import re
from collections import Counter
from collections.abc import Iterator

from taskplane.autopilot.fixes import Failure
from taskplane.autopilot.run import Run
from taskplane.batch.checks import CheckResult, judge
from taskplane.batch.commission import Evidence
from taskplane.batch.events import Commits, EvidenceGathered
from taskplane.diagnostics.diagnosis import diagnose
from taskplane.diagnostics.findings import Diagnostic, Findings
from taskplane.errors import UserError
from taskplane.roots import labelled
from taskplane.settings.detection import detect_build_and_lint, detect_test_commands

_MOST_ERRORS = 2000
_SHOWN_ERRORS = 50
_LACKS_PYTEST = "No module named pytest"
# What differs between two runs of one failure: times, addresses, IDs and temporary names.
_NOISE = re.compile(r"\b(?:0x)?[0-9a-f]{7,}\b|[0-9.:]+ ?(?:m?s|seconds?)\b|[0-9]+[:.][0-9:.]+|/tmp/\S+")


def check_work(run: Run, step: str) -> tuple[Evidence, list[Failure]]:
    """The base is checked too only if something is red."""
    evidence = run.once(f"{step}/work", EvidenceGathered, lambda key: _gather(run, key)).evidence
    if not evidence.errors and all(result.status == "passed" for result in evidence.results):
        return evidence, []
    base = run.once("base", EvidenceGathered, lambda key: _gather(run, key, is_base=True)).evidence
    return evidence, [*_failed_checks(run, evidence, base), *_new_errors(evidence, base)]


def _gather(run: Run, key: str, *, is_base: bool = False) -> EvidenceGathered:
    batch, config = run.batch, run.batch.used_config
    bases = {repo: origin.staged_commit for repo, origin in batch.start.origins.items()}
    commits: Commits = bases if is_base else batch.tips
    results, guessed, found = list[CheckResult](), list[str](), Findings()
    for repo in (repo for repo in commits if repo in batch.worked_in or repo in batch.checks):
        configured, detected = _commands(run, repo, commits[repo])
        own = run.verifier.verify(commits, {repo: (*configured, *detected)}, config)
        results += own
        guessed += [result.name for result in own if result.command in detected]
        try:
            codebase = run.verifier.codebase(repo, config)
            found.add(diagnose([codebase], "auto", config.diagnostics.language_servers))
        except UserError as error:
            found.unchecked.append(labelled(repo, str(error).partition("\n")[0]))
    summary = f"diagnostics by {found.summary}" if found.tools else "no diagnostics ran"
    evidence = Evidence(
        results=tuple(results),
        guessed=tuple(guessed),
        errors=tuple(each for each in found.diagnostics if each.severity == "error")[:_MOST_ERRORS],
        diagnostics=summary,
        unchecked=tuple(found.unchecked),
    )
    return EvidenceGathered(key=key, commits=commits, is_base=is_base, evidence=evidence)


def _commands(run: Run, repo: str, commit: str) -> tuple[list[str], list[str]]:
    """Those that the config names, and those that the repository's files suggest beside them."""
    config = run.batch.used_config
    named = config.task_runner.testing.commands.values() if config.of_repo(repo).verify is None else ()
    configured = list(dict.fromkeys(filter(str.strip, (*config.checks_in(repo), *named))))
    folder = run.verifier.check_out(repo, commit) / run.layout.placement.workdir
    tests = {} if configured else detect_test_commands(folder)[0]
    detected = dict.fromkeys([*detect_build_and_lint(folder), *tests.values()])
    return configured, [each for each in detected if not any(each in other for other in configured)]


def _failed_checks(run: Run, evidence: Evidence, base: Evidence) -> Iterator[Failure]:
    for result in evidence.results:
        judgement = judge([result], base.results, strict=False)
        if result.name in evidence.guessed:
            # Nobody asked for this command, so it counts only where the work has clearly broken it.
            is_failure = judgement.kind == "red" and result.status == "failed"
            is_failure &= _LACKS_PYTEST not in result.output
        elif judgement.kind == "inconclusive":
            run.stop("PHASE4_QA_STUCK", "a check cannot run, so no fix would help", [judgement.reason])
        else:
            is_failure = judgement.kind != "verified"
        if is_failure:
            old = {name for each in base.results if each.name == result.name for name in each.failed_tests}
            names = {*result.failed_tests} - old or {_NOISE.sub("", result.output)}
            marks = frozenset(f"{result.name} {name}" for name in names)
            yield Failure(judgement.reason, marks, result.output, result.repo)


def _new_errors(evidence: Evidence, base: Evidence) -> Iterator[Failure]:
    """An old error may have moved to another line."""
    old, new = Counter(map(_mark, base.errors)), []
    for error in evidence.errors:
        old[_mark(error)] -= 1
        new += [error] * (old[_mark(error)] < 0)
    if new:
        output = "\n".join(map(str, new[:_SHOWN_ERRORS]))
        yield Failure(f"diagnostics show new errors, {len(new)} in all", frozenset(map(_mark, new)), output)


def _mark(error: Diagnostic) -> str:
    return f"{error.file} {error.code} {error.message}"
