"""`workspace.json`: committed beside the config, it gives a teammate's workspace the same IDs and routing."""

import os
from pathlib import Path

from taskplane.settings.files.documents import json_text, parse_json
from taskplane.settings.files.names import shown_path
from taskplane.settings.workspace.definition import Definition
from taskplane.util.files import read_text
from taskplane.util.model import Model
from taskplane.util.roots import WorkspaceRoot


class Repo(Model):
    name: str
    path: str
    default_branch: str | None = None


class Routing(Model):
    tasks_root: str = ""
    default_repo: str = ""
    strict: bool = False


class Manifest(Model):
    repos: tuple[Repo, ...] = ()
    routing: Routing = Routing()


def read_manifest(root: WorkspaceRoot, file: Path) -> Manifest:
    if not file.is_file():
        return Manifest()
    return parse_json(read_text(file), shown_path(root, file)).validated(Manifest)


def manifest_text(root: WorkspaceRoot, definition: Definition) -> str:
    repos = tuple(
        Repo(name=id, path=os.path.relpath(member.root, root), default_branch=member.default_branch)
        for id, member in definition.members.items()
    )
    routing = Routing(
        tasks_root=definition.tasks_root, default_repo=definition.default_repo, strict=definition.strict
    )
    return json_text(Manifest(repos=repos, routing=routing).model_dump(mode="json", by_alias=False))
