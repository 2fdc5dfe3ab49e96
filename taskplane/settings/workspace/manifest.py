"""`workspace.json`: a file committed beside the config, which gives teammates the same IDs and routing."""

import os
from pathlib import Path

from taskplane.settings.files.documents import json_text, parse_json
from taskplane.settings.files.names import shown_path
from taskplane.settings.workspace.definition import WorkspaceDefinition
from taskplane.util.files import read_text
from taskplane.util.model import Model
from taskplane.util.roots import WorkspaceRoot


class ManifestRepo(Model):
    name: str
    path: str
    default_branch: str | None = None


class ManifestRouting(Model):
    tasks_root: str = ""
    default_repo: str = ""
    strict: bool = False


class WorkspaceManifest(Model):
    repos: tuple[ManifestRepo, ...] = ()
    routing: ManifestRouting = ManifestRouting()


def read_manifest(root: WorkspaceRoot, file: Path) -> WorkspaceManifest:
    if not file.is_file():
        return WorkspaceManifest()
    return parse_json(read_text(file), shown_path(root, file)).to_model(WorkspaceManifest)


def manifest_text(root: WorkspaceRoot, definition: WorkspaceDefinition) -> str:
    repos = tuple(
        ManifestRepo(name=id, path=os.path.relpath(member.root, root), default_branch=member.default_branch)
        for id, member in definition.members.items()
    )
    routing = ManifestRouting(
        tasks_root=definition.tasks_root, default_repo=definition.default_repo, strict=definition.strict
    )
    return json_text(WorkspaceManifest(repos=repos, routing=routing).model_dump(mode="json", by_alias=False))
