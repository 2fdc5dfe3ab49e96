"""One pull request for a whole orch branch, in each repository that it changes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from taskplane.base_branch.dropped_commits import DroppedCommits, find_dropped
from taskplane.base_branch.rebase import plan_rebase
from taskplane.delivery.github.client import GitHub, check_gh
from taskplane.delivery.integrate.integration import Integration
from taskplane.delivery.integrate.repo_integration import (
    IntegrationConflict,
    RepoIntegration,
    RepoMerge,
    map_repos,
)
from taskplane.delivery.orch_history import LandedIndex
from taskplane.delivery.pull_requests.publisher import PullRequestPublisher, as_title, replace_report
from taskplane.git.command import git
from taskplane.git.repository import Repository
from taskplane.tasks.authoring.github_issues import closes_paragraph
from taskplane.util.errors import UserError
from taskplane.util.redaction import redacted
from taskplane.util.roots import in_repo, labelled
from taskplane.util.text import counted
from taskplane.views.report.build import batch_report
from taskplane.views.report.markdown import markdown_within
from taskplane.views.report.public import public_report
from taskplane.worktrees.run_paths import RunPaths

_RETRY = "run `taskplane orch-integrate --pr` again"


@dataclass(frozen=True)
class _Plan:
    github: GitHub
    base: str
    merge: RepoMerge  # The merge with the base branch, as the remote has it if possible.
    start: str | None  # The commit that the batch's work builds on.
    to_push: str
    replaces: str | None = None  # The remote's tip, if squashed commits take its place.


class BatchPullRequests:
    """A batch's pull requests. The constructor verifies the work, and nothing is pushed until `open`."""

    def __init__(self, integration: Integration) -> None:
        check_gh(integration.workspace.root, _RETRY)
        self._integration = integration
        self._plans = map_repos(integration.repo_parts(), self._plan)
        self.verification = integration.verify({repo: plan.merge for repo, plan in self._plans.items()})

    def open(self) -> Iterator[tuple[str, str]]:
        """Create or update each pull request, and yield its repository and URL. This is safe to repeat."""
        integration, batch, tell = self._integration, self._integration.batch, self._integration.tell
        heads = {repo: plan.merge.head for repo, plan in self._plans.items()}
        landed = LandedIndex(integration.workspace).tasks_delivered_with(batch, heads) if batch else []
        warning = redacted(" ".join(self.verification.lines())) + "\n\n" if self.verification.reasons else ""
        title, ours = self._titles()
        for repo, plan in self._plans.items():
            if plan.start:
                for remark in plan.github.remarks(heads[repo], plan.start, plan.to_push, repo):
                    tell(remark)
            closes = closes_paragraph(issue for task in landed for issue in task.closes(repo))
            body = partial(self._body, closes + warning)
            publisher = PullRequestPublisher(plan.github, integration.branch, is_draft=False, warn=tell)
            try:
                url = publisher.publish(
                    plan.base,
                    title,
                    body,
                    commit=plan.to_push,
                    replaces=plan.replaces,
                    replaceable_titles=ours,
                )
            except UserError as error:
                raise UserError(labelled(repo, str(error)), hint=error.hint, exit_code=1) from None
            yield repo, url

    def _plan(self, part: RepoIntegration) -> _Plan:
        repository = part.repository
        base = part.base_branch or repository.current_branch()
        if base is None or base == part.branch:
            hint = f"switch to that branch, then {_RETRY}"
            raise UserError("the pull request has no base branch", hint=hint)
        github = GitHub.of(repository, base, _RETRY, may_prompt=True)
        head = github.fetch(base) or repository.branch_tip(base) or part.tip
        # The fetch may have shown that the remote's branch was rewritten.
        pushed = part = replace(part, dropped=self._dropped_in(part, base, part.tip))
        start = repository.resolve(part.origin.base_commit) if part.origin else None
        if part.dropped.commits:
            start = part.dropped.clean_bases(repository.branch_tip(base) or head, head)[0]
            copy = self._copy_to_push(part, github, base, start)
            pushed = replace(part, tip=copy, dropped=replace(part.dropped, tip=copy, commits=frozenset()))
        github.check_shared_history(pushed.tip, head, base)
        try:
            result = pushed.merged_with(head, self._integration.config, sign=False).result
        except IntegrationConflict as conflict:
            files = ", ".join(conflict.files)
            self._integration.tell(f"The pull request{in_repo(part.repo)} will show a conflict in {files}.")
            result = pushed.tip
        rebase = plan_rebase(part.dropped, start) if start else None
        plan = _Plan(github, base, RepoMerge(part, head, result, rebase), start, pushed.tip)
        return self._squashed(plan) if self._integration.squashes(part, head) else plan

    def _squashed(self, plan: _Plan) -> _Plan:
        """Put one commit for each task onto as much of the base branch as the work has."""
        integration, part, github = self._integration, plan.merge.part, plan.github
        repository = part.repository
        onto = repository.merge_base(plan.merge.head, plan.to_push)
        local = (tip := repository.branch_tip(plan.base)) and repository.find_merge_base(tip, plan.to_push)
        if local and repository.contains(local, onto):
            onto = local
        new = integration.squashed(part, onto, plan.to_push, sign=integration.config.may_sign)
        if new == onto:
            message = f"{part.branch}{in_repo(part.repo)} changes no file that git tracks"
            raise UserError(message, hint="run `taskplane orch-integrate`", exit_code=1)
        if not (earlier := github.fetch(part.branch)):
            repository.set_ref(self._pin(new), new)
            return replace(plan, to_push=new)
        if not (repository.resolve(self._pin(earlier)) or repository.contains(part.tip, earlier)):
            raise UserError(
                f"someone has added commits to {part.branch} at {github.remote}, which squashing would drop",
                hint=f"bring them in with `taskplane orch-sync {github.remote}/{part.branch}`, then {_RETRY}",
                exit_code=1,
            )
        if _contents(repository, onto, earlier) == _contents(repository, onto, new):
            return replace(plan, to_push=earlier)
        repository.set_ref(self._pin(new), new)
        return replace(plan, to_push=new, replaces=earlier)

    def _pin(self, squashed: str) -> str:
        """The ref that marks a commit as one that we have made for the pull request, and so may replace."""
        return f"{self._integration.backup_ref}-squashed/{squashed}"

    def _dropped_in(self, part: RepoIntegration, base: str, tip: str) -> DroppedCommits:
        integration = self._integration
        return find_dropped(integration.workspace, part.repo, part.repository, tip, base, integration.batch)

    def _copy_to_push(self, part: RepoIntegration, github: GitHub, base: str, new_base: str) -> str:
        """Copy the work without the dropped commits. Building on a pushed copy avoids a force-push."""
        config, branch = self._integration.config, part.branch
        earlier = github.fetch(branch)
        if not earlier or not self._dropped_in(part, base, earlier).commits:
            return part.merged_with(earlier or new_base, config, sign=config.may_sign).result
        copy = part.merged_with(new_base, config, sign=config.may_sign).result
        push = f"git push --force-with-lease {github.remote} {copy[:12]}:refs/heads/{branch}"
        raise UserError(
            f"{branch} was pushed to {github.remote} with commits that have since been dropped from {base}",
            hint=f"delete it there, or replace it with `{push}`; then {_RETRY}",
            exit_code=1,
        )

    def _titles(self) -> tuple[str, set[str]]:
        """Return the title, and every title that an earlier run may have given."""
        if not (batch := self._integration.batch):
            return self._integration.branch, set()
        landed = self._integration.task_ids(landed=True)
        by_task = {id: as_title(f"{id}: {redacted(state.task.title)}") for id, state in batch.tasks.items()}
        by_count = [f"{counted(count, 'task')} of batch {batch.id}" for count in range(len(batch.tasks) + 1)]
        title = by_task[landed[0]] if len(landed) == 1 else by_count[len(landed)]
        return title, {*by_task.values(), *by_count}

    def _body(self, preface: str, old_body: str) -> str:
        workspace, batch = self._integration.workspace, self._integration.batch
        if not batch:
            return old_body or f"{preface}The work of a Taskplane batch.\n"
        report = batch_report(workspace, batch.id, lambda: None)  # A batch that is delivered has no engine.
        report, used = public_report(report, RunPaths.of(workspace, batch)), len(preface.encode())
        return replace_report(old_body, lambda max_bytes: preface + markdown_within(report, max_bytes - used))


def _contents(repository: Repository, start: str, tip: str) -> str:
    """Describe commits by their files and messages, so that equal ones compare equal whatever their dates."""
    return git(
        repository.root, "log", "--no-show-signature", "--format=%T %B", f"{start}..{tip}", "--"
    ).stdout
