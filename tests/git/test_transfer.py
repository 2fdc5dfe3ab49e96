"""Carrying commits between two real repositories."""

from concurrent.futures import ThreadPoolExecutor, wait

from taskplane.git.repository import Repository
from taskplane.git.transfer import create_bundle, import_bundle


def test_a_bundle_waits_for_a_worktree_that_is_being_made(project):
    project.commit("One")
    project.git("clone", "-q", ".", "../mirror")
    project.git("-C", "../mirror", "worktree", "add", "-q", "--detach", "../lane")
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.com")
    project.commit("Two")
    original, mirror = Repository(project.root), Repository(project.scratch / "mirror")
    bundle = create_bundle(original, "refs/parcel", [original.commit("HEAD")], [mirror.commit("HEAD")])
    head = mirror.common_dir / "worktrees/lane/HEAD"

    with ThreadPoolExecutor() as pool, mirror.admin_lock():
        proper = head.read_text()
        head.write_text(f"{'0' * 40}\n")  # As `git worktree add` has it for a moment.
        unpacking = pool.submit(import_bundle, mirror, bundle)
        assert not wait([unpacking], timeout=0.5).done
        head.write_text(proper)

    assert mirror.contains(unpacking.result(), original.commit("HEAD"))
