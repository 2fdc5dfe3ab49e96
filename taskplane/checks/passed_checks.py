"""The checks that have passed in a batch, so that the same commands do not run on the same files again."""

import hashlib
from contextlib import suppress

from pydantic import ValidationError

from taskplane.checks.job import CheckJob, CheckLocation
from taskplane.core.check_selection import check_digest
from taskplane.core.models.check_results import CheckResult, failures
from taskplane.util.files import replace_text
from taskplane.util.model import Model
from taskplane.worktrees.run_paths import RunPaths


class _Record(Model):
    results: tuple[CheckResult, ...]


class PassedChecks:
    """A failure is not remembered: it may be flaky, or the operator may have fixed the machine."""

    def __init__(self, paths: RunPaths) -> None:
        self._repositories, self._folder = paths.repositories, paths.folder / "passed"

    def run(self, job: CheckJob, location: CheckLocation) -> tuple[CheckResult, ...]:
        file = self._folder / self._key(job)
        with suppress(OSError, ValidationError):
            return _Record.model_validate_json(file.read_bytes()).results
        results = job.run(location).results
        if not failures(results):
            with suppress(OSError):  # Without the record, the checks only run again.
                self._folder.mkdir(parents=True, exist_ok=True)
                replace_text(file, _Record(results=results).model_dump_json())
        return results

    def _key(self, job: CheckJob) -> str:
        present = {repo: commit for repo, commit in job.commits.items() if self._repositories[repo].exists()}
        trees = {repo: self._repositories[repo].tree_of(commit) for repo, commit in present.items()}
        digests = [check_digest(job.config, repo) for repo in job.checks]
        inputs = (trees, job.checks, digests, job.config.sandbox.model_dump())
        return hashlib.sha256(ascii(inputs).encode()).hexdigest()
