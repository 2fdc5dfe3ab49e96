"""Running the project's checks and diagnostics, and finding the failures that the work has caused."""

import re
from collections import Counter
from collections.abc import Iterator

from taskplane.checks.excerpt import failure_digest
from taskplane.checks.job import CheckJob
from taskplane.checks.passed_checks import PassedChecks
from taskplane.core.events import Commits, EvidenceGathered
from taskplane.core.models.check_results import CheckResult, evaluate
from taskplane.core.projects.request import Evidence
from taskplane.diagnostics.diagnosis import diagnose
from taskplane.diagnostics.findings import Diagnostic, Findings
from taskplane.projects.phases.fix_tasks import QaFailure
from taskplane.projects.steps import ProjectRun
from taskplane.settings.detection.commands import detect_build_and_lint, detect_test_commands
from taskplane.settings.models.config import Config
from taskplane.util.errors import UserError
from taskplane.util.roots import labelled

_MAX_ERRORS = 2000
_SHOWN_ERRORS = 50
_LACKS_PYTEST = "No module named pytest"
# These parts differ between two runs of one failure: times, addresses, IDs and temporary names.
_NOISE = re.compile(r"\b(?:0x)?[0-9a-f]{7,}\b|[0-9.:]+ ?(?:m?s|seconds?)\b|[0-9]+[:.][0-9:.]+|/tmp/\S+")


def check_work(run: ProjectRun, step: str) -> tuple[Evidence, list[QaFailure]]:
    """Check the work, and return the evidence and the failures. The base is checked only after a failure."""
    evidence = run.once(f"{step}/work", EvidenceGathered, lambda key: _gather(run, key)).evidence
    if not evidence.errors and evidence.all_passed:
        return evidence, []
    base = run.once("base", EvidenceGathered, lambda key: _gather(run, key, is_base=True)).evidence
    return evidence, [*_failed_checks(run, evidence, base), *_new_errors(evidence, base)]


def _gather(run: ProjectRun, key: str, *, is_base: bool = False) -> EvidenceGathered:
    batch, config = run.batch, run.batch.effective_config
    commits = batch.bases if is_base else batch.tips
    results, guessed, guessed_tests, found = list[CheckResult](), list[str](), list[str](), Findings()
    repos = [repo for repo in commits if repo in batch.worked_in or repo in batch.checks]
    for repo in repos:
        configured = _configured(config, repo)
        folder = run.room.check_out(repo, commits[repo], config) / run.paths.repo_layout.workdir
        # A fix must not pass by removing the check that it fails.
        earlier = [] if is_base else _in_this_visit(run)
        tests = [] if configured else list(detect_test_commands(folder)[0].values())
        tests += [command for past in earlier for command in past.commands(repo, past.guessed_tests)]
        detected = [*detect_build_and_lint(folder), *tests]
        detected += [command for past in earlier for command in past.commands(repo, past.guessed)]
        extra = [command for command in dict.fromkeys(detected) if not _is_part_of(command, configured)]
        own = PassedChecks(run.paths).run(CheckJob(commits, {repo: (*configured, *extra)}, config), run.room)
        results += own
        guessed += [result.name for result in own if result.command in extra]
        guessed_tests += [result.name for result in own if result.command in tests]
        found.add(_diagnose(run, repo, commits))
    errors = [item for item in found.diagnostics if item.severity == "error"]
    if len(errors) >= _MAX_ERRORS:
        found.unchecked.append(f"only {_MAX_ERRORS} errors are compared with the base")
    evidence = Evidence(
        results=tuple(results),
        guessed=tuple(guessed),
        guessed_tests=tuple(guessed_tests),
        errors=tuple(errors[:_MAX_ERRORS]),
        diagnostics=f"diagnostics by {found.summary}" if found.tools else "no diagnostics ran",
        unchecked=tuple(found.unchecked),
    )
    return EvidenceGathered(key=key, commits=commits, is_base=is_base, evidence=evidence)


def _configured(config: Config, repo: str) -> list[str]:
    named = config.test_commands_in(repo).values()
    return list(dict.fromkeys(filter(str.strip, (*config.checks_in(repo), *named))))


def _in_this_visit(run: ProjectRun) -> list[Evidence]:
    events = run.visit.steps.values()
    return [event.evidence for event in events if isinstance(event, EvidenceGathered) and not event.is_base]


def _is_part_of(command: str, configured: list[str]) -> bool:
    return any(re.search(rf"(?<![\w-]){re.escape(command)}(?![\w:-])", line) for line in configured)


def _diagnose(run: ProjectRun, repo: str, commits: Commits) -> Findings:
    config = run.batch.effective_config
    run.room.prepare(repo, commits, config)  # The checks have not done so if their results were known.
    try:
        return diagnose([run.room.codebase(repo, config)], "auto", config.diagnostics.language_servers)
    except UserError as error:
        return Findings(unchecked=[labelled(repo, str(error).partition("\n")[0])])


def _failed_checks(run: ProjectRun, evidence: Evidence, base: Evidence) -> Iterator[QaFailure]:
    for result in evidence.results:
        judgement = evaluate([result], base.results, strict=False)
        if result.name in evidence.guessed:
            # A detected command may be unable to run here. A detected build or lint may fail on the base.
            could_run = result.status == "failed" and _LACKS_PYTEST not in result.output
            kinds = ("red", "unverified") if result.name in evidence.guessed_tests else ("red",)
            is_failure = could_run and judgement.kind in kinds
        elif judgement.kind == "inconclusive":
            run.stop("PHASE4_QA_STUCK", "a check cannot run, so no fix would help", [judgement.reason])
        elif judgement.kind == "unverified" and not run.batch.effective_config.is_strict:
            is_failure = _has_new_lines(result, base)  # The operator has accepted what the base prints.
        else:
            is_failure = judgement.kind in ("red", "unverified")
        if is_failure:
            old = {
                name for before in base.results if before.name == result.name for name in before.failed_tests
            }
            names = {*result.failed_tests} - old or {_NOISE.sub("", result.output)}
            fingerprints = frozenset(f"{result.name} {name}" for name in names)
            yield QaFailure(judgement.reason, fingerprints, failure_digest(result.output), result.repo)


def _has_new_lines(result: CheckResult, base: Evidence) -> bool:
    before = "\n".join(before.output for before in base.results if before.name == result.name)
    return not {*_NOISE.sub("", result.output).splitlines()} <= {*_NOISE.sub("", before).splitlines()}


def _new_errors(evidence: Evidence, base: Evidence) -> Iterator[QaFailure]:
    """Report the errors that the base lacks. Line numbers are ignored, as an old error may have moved."""
    old, new = Counter(map(_fingerprint, base.errors)), []
    # Where the base's list is cut short, only the files that it covers whole can be compared.
    last_file = (base.errors[-1].file or "") if len(base.errors) >= _MAX_ERRORS else None
    for error in evidence.errors:
        old[_fingerprint(error)] -= 1
        if old[_fingerprint(error)] < 0 and (last_file is None or (error.file or "") < last_file):
            new.append(error)
    if new:
        output = "\n".join(map(str, new[:_SHOWN_ERRORS]))
        text = f"diagnostics show new errors, {len(new)} in all"
        yield QaFailure(text, frozenset(map(_fingerprint, new)), output)


def _fingerprint(error: Diagnostic) -> str:
    return f"{error.file} {error.code} {error.message}"
