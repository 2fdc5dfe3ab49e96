from pathlib import Path

import pytest

SETUP = 'echo >> "$CONTROL/setups"; mkdir -p deps; echo library > deps/library'
# Lanes run the setup too.
IN_ROOM = 'case "$TASKPLANE_SLOT" in *merge) {};; esac'


def chain(project, *scripts):
    for n, script in enumerate(scripts, 1):
        project.task(f"TP-{n}", f"{script}; tick", after=[f"TP-{n - 1}"] * (n > 1))


def configure(project, check, setup=SETUP, **worktrees):
    project.write(".gitignore", "deps/\ndist/\ncache/\nnode_modules\n")
    project.configure(
        merge={"verify": [check]},
        worktrees={"setup": [IN_ROOM.format(setup)], **worktrees},
        failure={"maxRetries": 0},
    )


def setups(project):
    return len((project.control / "setups").read_text())


def test_what_setup_made_and_the_named_caches_stay_and_nothing_else(project):
    clean = "test -f deps/library -a ! -e deps/stale -a ! -e dist -a ! -e stray -a ! -e sub/__pycache__"
    litter = "mkdir -p dist/a cache sub/__pycache__; touch dist/a/b deps/stale stray; echo >> cache/runs"
    check = f'{clean} && {{ {litter}; cp cache/runs "$CONTROL"; test ! -e bad; }}'
    project.write("sub/tracked", "")
    configure(project, check, caches=["cache/"])
    chain(project, "work", "work")
    project.task("TP-3", "touch bad; tick", after=["TP-1"])
    project.task("TP-4", after=["TP-2"])
    project.finish(code=1)
    assert project.statuses() == {**dict.fromkeys(["TP-1", "TP-2", "TP-4"], "succeeded"), "TP-3": "failed"}
    assert setups(project) == 1 and len((project.control / "runs").read_text()) >= 5


def test_a_dependency_that_leaves_the_lock_file_is_no_longer_installed(project):
    project.write("deps.lock", "a\nb\n")
    configure(
        project, "test -e deps/b", setup="mkdir -p deps; for d in $(cat deps.lock); do touch deps/$d; done"
    )
    chain(project, "echo a > deps.lock")
    project.finish(code=1)


def test_a_check_that_changes_what_setup_made_does_not_change_it_for_the_next(project):
    configure(project, "grep -qx library deps/library && echo patched > deps/library")
    chain(project, "work")
    project.finish()
    assert setups(project) == 2


@pytest.mark.parametrize(
    ("setup", "built", "lock"),
    [
        ("mkdir -p dist; cp src/* dist", "dist", ""),
        (": npm ci; mkdir -p umd; cp src/* umd", "umd", ""),
        (": pnpm install; mkdir -p node_modules; cp src/* node_modules", "node_modules", "version: file:src"),
    ],
    ids=["a build", "a prepare script", "a copied dependency"],
)
def test_what_setup_makes_from_the_sources_is_made_again_for_each_tree(project, setup, built, lock):
    project.write("src/main.sh", "true\n")
    project.write("pnpm-lock.yaml", lock)
    configure(project, f"sh {built}/main.sh", setup=setup)
    chain(project, "work", "echo false > src/main.sh")
    project.finish(code=1)
    assert project.statuses() == {"TP-1": "succeeded", "TP-2": "failed"}


@pytest.mark.parametrize(
    "stray", [False, True], ids=["in the cache folder", "node_modules in the home folder"]
)
def test_no_parent_folder_of_the_clean_room_is_the_users_and_it_goes_afterwards(project, stray):
    home = Path(project.env["HOME"])
    if stray:
        (home / "node_modules").mkdir()
    configure(project, 'pwd -P > "$CONTROL/room"')
    chain(project, "work")
    project.finish()
    room = Path((project.control / "room").read_text().strip())
    assert not room.is_relative_to(project.root) and room.is_relative_to(home / ".cache") != stray
    assert not room.parent.exists() and room.parents[2].stat().st_mode & 0o077 == 0


def test_a_workspace_package_in_a_linked_node_modules_is_the_worktrees_own(project):
    project.write("packages/sum/index.js", "right")
    project.write("node_modules/library/index.js", "library")
    (project.root / "node_modules/@shop").mkdir()
    (project.root / "node_modules/@shop/sum").symlink_to("../../packages/sum")
    check = "test -f node_modules/library/index.js && grep right node_modules/@shop/sum/index.js"
    configure(project, check, linkFiles=["node_modules"])
    chain(project, "work", "echo wrong > packages/sum/index.js")
    project.finish(code=1)
    assert project.statuses() == {"TP-1": "succeeded", "TP-2": "failed"}
    assert (project.root / "node_modules/@shop/sum/index.js").read_text() == "right"


def test_a_tool_can_write_its_cache_in_a_linked_node_modules(project):
    project.write("node_modules/.cache/users", "")
    project.write("node_modules/library/index.js", "library")
    check = "test -f node_modules/library/index.js && mkdir node_modules/.cache node_modules/.vite-temp"
    configure(project, check, linkFiles=["node_modules"])
    chain(project, "work")
    project.finish()
    assert project.state()["verified"] and not (project.root / "node_modules/.vite-temp").exists()


def test_an_ignored_file_in_a_submodule_does_not_reach_the_next_check(project):
    library = project.scratch / "library"
    project.git("init", "-q", str(library))
    (library / ".gitignore").write_text("built\n")
    project.git("-C", str(library), "add", "-A")
    project.git("-C", str(library), "commit", "-qm", "Start")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "library")
    configure(project, "test -e library/.gitignore -a ! -e library/built && touch library/built")
    chain(project, "work")
    project.finish()
    assert project.state()["verified"] and not project.state()["flakyTests"]
