"""The file that makes a folder a workspace of several repositories."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from taskplane.files import read_text
from taskplane.roots import RepoRoot, WorkspaceRoot


@dataclass(frozen=True)
class Member:
    root: RepoRoot
    default_branch: str | None = None


@dataclass(frozen=True)
class Definition:
    members: dict[str, Member]
    tasks_root: str  # From the workspace's root.
    default_repo: str
    packet_repo: str
    strict: bool


def read_definition(root: WorkspaceRoot, file: Path) -> Definition:
    from taskplane.settings.yaml_documents import parse_yaml

    data: Any = parse_yaml(read_text(file), file.name).data
    routing = data["routing"]
    return Definition(
        {
            id: Member(RepoRoot((root / repo["path"]).resolve()), repo.get("default_branch"))
            for id, repo in data["repos"].items()
        },
        routing["tasks_root"],
        routing["default_repo"],
        routing.get("task_packet_repo", routing["default_repo"]),
        routing.get("strict", False),
    )
