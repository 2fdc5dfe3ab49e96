"""Fetching the repositories that a workspace knows only by their URL."""

from collections.abc import Callable, Mapping
from pathlib import Path

from taskplane.git.transfer import clone, without_credentials
from taskplane.settings.workspace.definition import Member
from taskplane.util.errors import UserError
from taskplane.util.files import locked
from taskplane.util.roots import WorkspaceRoot


def clone_missing(
    root: WorkspaceRoot, members: Mapping[str, Member], lock: Path, say: Callable[[str], None]
) -> None:
    # By path, so that one which lies inside another comes after it.
    for id, member in sorted(members.items(), key=lambda item: item[1].root):
        if not (member.url and member.awaits_clone):
            continue
        url = without_credentials(member.url)
        try:
            lock.parent.mkdir(parents=True, exist_ok=True)
            with locked(lock):
                if member.awaits_clone:  # Another command may have had the lock for the same reason.
                    say(f"Cloning {id} from {url} into {member.root}")
                    clone(member.url, member.root, member.default_branch, start=root)
        except (UserError, OSError) as error:
            raise UserError(
                f"repository {id} ({member.listed_at}): cannot clone {url}: {error}",
                hint=f"check its URL, its default_branch and your access, or clone it to {member.root}",
            ) from None
