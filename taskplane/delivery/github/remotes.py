"""Which remote a branch is pushed to, which one gets its pull request, and their names on GitHub."""

import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass

from taskplane.git.command import git
from taskplane.git.repository import Repository

_URL = re.compile(r"(?:(\w+)://)?(?:[^@/]+@)?([\w][\w.-]*)(?::\d+/|[:/])/?([\w.-]+)/([\w.-]+?)(?:\.git)?/?")


@dataclass(frozen=True)
class Remote:
    name: str
    slug: str | None = None  # HOST/OWNER/REPO, unless its URL has another form.

    @property
    def owner(self) -> str | None:
        return self.slug.split("/")[1] if self.slug else None


def find_remotes(repository: Repository, base: str) -> tuple[Remote, Remote] | None:
    """Return the remote to which git would push `base`, and the one that pull requests go to."""
    names = git(repository.root, "remote").stdout.split()
    keys = (f"branch.{base}.pushRemote", "remote.pushDefault", f"branch.{base}.remote")
    *_, tracked = settings = list(map(repository.setting, keys))
    choices = [*settings, "origin", *(names if len(names) == 1 else ())]
    if not (pushed := next((name for name in choices if name in names), None)):
        return None
    # `gh repo set-default` and `gh repo fork` mark a remote with `base`, or with OWNER/REPO if that has none.
    marks = {name: mark for name in names if (mark := repository.setting(f"remote.{name}.gh-resolved"))}
    target = _remote(repository, next(name for name in (*marks, tracked, pushed) if name and name in names))
    if target.slug and "/" in (mark := marks.get(target.name, "")):
        owner, repo = mark.split("/")[-2:]
        target = Remote(target.name, f"{target.slug.partition('/')[0]}/{owner}/{repo}")
    return _remote(repository, pushed, "--push"), target


def _remote(repository: Repository, name: str, *options: str) -> Remote:
    rewritten = git(repository.root, "remote", "get-url", *options, name).line
    for url in (rewritten, repository.setting(f"remote.{name}.url") or ""):  # `insteadOf` may name a mirror.
        if ":" in url and (found := _URL.fullmatch(url)):
            scheme, host, owner, repo = found.groups()
            return Remote(name, f"{host if scheme in ('http', 'https') else _ssh_host(host)}/{owner}/{repo}")
    return Remote(name)


def _ssh_host(alias: str) -> str:
    """People with several accounts give GitHub an alias in their SSH config."""
    with suppress(OSError, subprocess.SubprocessError):
        settings = subprocess.run(["ssh", "-G", alias], capture_output=True, text=True, timeout=10).stdout
        if found := re.search(r"^hostname (\S+)", settings, re.MULTILINE):
            return found[1].removeprefix("ssh.")  # That is GitHub's name for SSH on port 443.
    return alias
