"""The repositories of a project, as its work finds them."""

from collections.abc import Mapping
from dataclasses import dataclass

from taskplane.batch.events import Commits
from taskplane.git.repository import Repository
from taskplane.git.viewing import file_at


@dataclass(frozen=True)
class Ground:
    repositories: Mapping[str, Repository]
    commits: Commits

    def files(self, repo: str) -> list[str]:
        return list(self.repositories[repo].blobs(self.commits[repo]))

    def text(self, repo: str, path: str) -> str | None:
        content = file_at(self.repositories[repo], self.commits[repo], path)
        return None if content is None else content.decode("utf-8-sig", errors="replace").replace("\r", "")

    def branches(self, repo: str) -> list[str]:
        """Here, and at its remotes as they were last seen."""
        refs = self.repositories[repo].refs("refs/heads", "refs/remotes") if repo in self.repositories else []
        return [ref.split("/", 2 if ref.startswith("refs/heads/") else 3)[-1] for ref in refs]
