"""Signing a lane's commits afterwards, since no key is within reach of the git that makes them."""

import re
from collections.abc import Sequence

from taskplane.git.new_commits import clear_head_reflog
from taskplane.git.private_repo.worktree import PrivateWorktree

_IDENTITY = re.compile(r"^(author|committer) (.*?) ?<(.*)> (\d+ [+-]\d+)$", re.MULTILINE)


def sign_commits(worktree: PrivateWorktree, known: Sequence[str]) -> None:
    """Replace the unsigned commits between the `known` ones and HEAD with signed copies."""
    head, copies = worktree.head(), dict[str, str]()
    listing = worktree.git("rev-list", "--reverse", "--topo-order", "--parents", head, "--not", *known)
    for commit, *parents in map(str.split, listing.stdout.splitlines()):
        header, _, message = worktree.git("cat-file", "commit", commit).stdout.partition("\n\n")
        new_parents = [copies.get(parent, parent) for parent in parents]
        if new_parents != parents or "\ngpgsig" not in header:
            tree, identities = header.split(maxsplit=2)[1], _identity_variables(header)
            copies[commit] = worktree.repository.commit_tree(
                tree, new_parents, message, sign=True, env=identities
            )
    if head in copies:
        worktree.git("update-ref", "HEAD", copies[head], head)
        # In a reflog, the unsigned commits would look like work that the agent has abandoned.
        clear_head_reflog(worktree)
        if branch := worktree.head_ref():
            (worktree.repository.common_dir / "logs" / branch).unlink(missing_ok=True)


def _identity_variables(header: str) -> dict[str, str]:
    variables: dict[str, str] = {}
    for role, name, email, date in _IDENTITY.findall(header):
        prefix = f"GIT_{role.upper()}"
        variables |= {f"{prefix}_NAME": name, f"{prefix}_EMAIL": email, f"{prefix}_DATE": f"@{date}"}
    return variables
