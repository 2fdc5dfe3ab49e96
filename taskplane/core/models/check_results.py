"""The results of a project's checks, and whether they let a change land, given the results before it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, get_args

from taskplane.util.model import Model
from taskplane.util.roots import SOLE_REPOSITORY, in_repo
from taskplane.util.text import listed


class CheckResult(Model):
    repo: str = SOLE_REPOSITORY
    command: str
    # A broken command could not start or did not end, so it says nothing of the code.
    status: Literal["passed", "failed", "broken"]
    how: str = ""  # How it ended, as a phrase that follows the command in a message.
    failed_tests: tuple[str, ...] = ()
    test_count: int = 0
    cut_short: bool = False  # It stopped at a failure, so the other tests are unknown.
    flaky: tuple[str, ...] = ()  # What failed, and then passed when the command ran again.
    output: str = ""  # The end of the output, unless the command passed.
    is_setup: bool = False  # The command prepares the tree, so no check ran after it.
    broken_below: bool = False  # The command no longer works without the change either.
    seconds: float = 0
    log: str = ""  # The name of the file with all of its output, among the batch's logs.
    log_start: int = 0  # Where the output of its last run begins in that file.
    reruns: int = 0  # How often it ran again, to see whether a failure is flaky.

    @property
    def name(self) -> str:
        return f"`{self.command}`{in_repo(self.repo)}"

    @property
    def gist(self) -> str:
        return f"{self.name} passed" if self.status == "passed" else str(self)

    def __str__(self) -> str:
        return f"{self.name} {self.how}" + (f" ({listed(self.failed_tests)})" if self.failed_tests else "")


CheckResults = Sequence[CheckResult]


def failures(results: CheckResults | None) -> list[str]:
    """Describe each check that did not pass."""
    return [str(result) for result in results or () if result.status != "passed"]


# From best to worst. With "known_failures", only tests fail that failed before. An "inconclusive" change
# may not land, although nothing shows it to be at fault.
JudgementKind = Literal["verified", "known_failures", "unverified", "inconclusive", "red"]


@dataclass(frozen=True)
class Judgement:
    kind: JudgementKind
    reason: str = ""
    output: str = ""
    repo: str = SOLE_REPOSITORY
    log: str = ""
    log_start: int = 0
    needs_red_base: bool = False  # It would land with --allow-red-base.

    @property
    def lands(self) -> bool:
        return self.kind in ("verified", "known_failures", "unverified")


def evaluate(results: CheckResults, baseline: CheckResults, *, strict: bool) -> Judgement:
    """Return the worst judgement of any result. Only a pass verifies; with `strict`, nothing else lands."""
    if not results:
        return Judgement("unverified", "no check is set")
    judgements = [_compare(result, baseline) for result in results]
    worst = max(judgements, key=lambda judgement: get_args(JudgementKind).index(judgement.kind))
    if strict and worst.lands and worst.kind != "verified":
        reason = f"{worst.reason}; that needs --allow-red-base"
        return replace(worst, kind="inconclusive", reason=reason, needs_red_base=True)
    return worst


def failures_by_repo(results: CheckResults) -> dict[str, list[str]]:
    """Describe the failures in each repository that was checked."""
    return {repo: failures([each for each in results if each.repo == repo]) for repo in repos_of(results)}


def repos_of(results: CheckResults) -> list[str]:
    return list(dict.fromkeys(result.repo for result in results))


def _compare(result: CheckResult, baseline: CheckResults) -> Judgement:
    if result.status == "passed":
        return Judgement("verified", repo=result.repo)
    baseline = [earlier for earlier in baseline if earlier.repo == result.repo]
    same = (earlier for earlier in baseline if earlier.command == result.command)
    before = next(same, None) or next((earlier for earlier in baseline if earlier.is_setup), None)
    judgement = partial(
        Judgement, output=result.output, repo=result.repo, log=result.log, log_start=result.log_start
    )
    red = judgement("red", str(result))
    if result.broken_below or (
        before and before.status == "broken" and (before.is_setup or result.status == "broken")
    ):
        return judgement("inconclusive", f"{result}, and the checks do not work without the change")
    if before is None or before.status == "passed" or result.status == "broken":
        return red
    if not before.failed_tests:
        return judgement("unverified", f"{result.name} failed before too, and named no tests")
    if not result.failed_tests:
        return red  # It used to get as far as its report.
    known, fewer = set(before.failed_tests), result.test_count < before.test_count
    new = tuple(name for name in result.failed_tests if name not in known)
    # Getting past the failure at which the run used to stop can uncover old ones, but only if more tests ran.
    got_further = before.cut_short and result.test_count > before.test_count
    fixed = known - set(result.failed_tests)
    # So can fixing a file that did not load, which is named as a failure in place of its tests.
    blamed = tuple(name for name in new if name.partition("::")[0] not in fixed)
    if blamed and not (got_further and fixed):
        return judgement("red", str(result.model_copy(update={"failed_tests": blamed})))
    if new or fewer or result.cut_short:
        return judgement("unverified", f"{result.name} still fails, and not every test can be compared")
    return judgement("known_failures", f"{result.name} still fails ({listed(result.failed_tests)})")
