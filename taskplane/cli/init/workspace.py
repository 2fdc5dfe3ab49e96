"""What `init` writes for a workspace beyond its config, and what it warns of."""

from functools import partial
from pathlib import Path

from taskplane.cli.init.changes import Change, change_at
from taskplane.git.repository import Repository
from taskplane.settings.files.names import MANIFEST_FILE, has_config, shown_path
from taskplane.settings.files.sources import Source
from taskplane.settings.workspace.draft import Draft
from taskplane.settings.workspace.manifest import manifest_text
from taskplane.util.errors import Problem


def workspace_changes(draft: Draft, is_new: bool, force: bool) -> list[Change]:

    def saving(path: Path, text: str) -> Change:
        source = Source(path, shown_path(draft.root, path))
        return change_at(draft.root, source.name, partial(source.save, text), force)

    changes = []
    if draft.pointer:
        if is_new or not draft.text:  # Whoever joins a team adds nothing to its repository.
            changes.append(saving(draft.config_root / MANIFEST_FILE, manifest_text(draft.root, draft.layout)))
        changes.append(saving(draft.root / draft.pointer.name, draft.pointer.text))
    # Once there, it is the user's: nothing could detect its URLs and paths again.
    kept = Change(shown_path(draft.root, draft.file), "keep", forcible=False)
    return [*changes, saving(draft.file, draft.text) if draft.text else kept]


def member_warnings(draft: Draft) -> list[Problem]:

    warnings = []
    for id, member in draft.layout.members.items():
        if not (member.root / ".git").exists():
            warnings += [] if member.url else [f"{id} is missing; clone it to {member.root}"]
        elif not Repository(member.root).resolve("HEAD"):
            warnings.append(f"{id} has no commit yet, and a batch needs one in each repository")
        if draft.text and has_config(member.root):
            warnings.append(f"{id} has a config of its own, which is not read while it is in the workspace")
    return list(map(Problem, warnings))
