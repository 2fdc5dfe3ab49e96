"""Workers run random git commands. The user's repository stays as it is, and only their own changes land."""

import os
from random import Random

import pytest

SEEDS = range(int(os.environ.get("SEEDS", "6")))
WORKERS = [f"TP-{number}" for number in range(1, 7)]
# `own` writes a new file, `clash` a file that its branches conflict in, and `note` its line of a shared file.
HELPERS = r"""
set +e; exec 2> /dev/null; export GIT_EDITOR=true
ID=$TASKPLANE_TASK_ID; LANE=$(git branch --show-current); n=0
own() { n=$((n + 1)); mkdir -p "own/$ID"; echo "$ID $n" > "own/$ID/file$n"; }
clash() { n=$((n + 1)); mkdir -p "own/$ID"; echo "$n" > "own/$ID/clash"; }
note() { sed "s/^$ID:.*/$ID: edited/" notes > "$CONTROL/$ID.notes" && cat "$CONTROL/$ID.notes" > notes; }
commit() { git add -A; git commit -qm "Work $n"; }
side() {
    git switch -qC side && clash && git add "own/$ID/clash" && git commit -qm Side "own/$ID/clash"
    git switch -q -; clash; commit
}
record() { git rev-parse -q --verify HEAD >> "$CONTROL/commits"; }
"""
COMMANDS = [
    *["own", "own; commit", "note", "note; commit"] * 3,
    "clash; commit",
    "git add -A; git commit -q --amend --no-edit",
    "git reset -q --soft main",
    "git reset -q --soft HEAD~1",
    "git reset -q main",
    "git reset -q --hard HEAD~1",
    "git reset -q --hard main",
    "git checkout -q -- .",
    "git clean -qfd",
    "git switch -q main",
    "git switch -q topic",
    'git switch -q "$LANE"',
    "git switch -qC idea",
    "git switch -q --detach HEAD~1",
    "git checkout -q --orphan fresh",
    "git merge -q --no-edit main",
    "git rebase -q main",
    "git pull -q --no-rebase --no-edit origin main",
    "side; git merge -q side",
    "side; git cherry-pick side",
    "side; own; commit; git rebase -q side",
    "side; git format-patch -1 --stdout side | git am -3",
    "clash; commit; clash; commit; git revert --no-edit HEAD~1",
    "git bisect start HEAD v1",
    "git stash -q",
    "git stash -qu",
    "git stash pop -q",
    "git stash clear",
    "git branch -qD topic",
    "git branch -f main",
    "git tag -f v1",
    "git push -qf origin HEAD:main",
    'git push -qf "$TASKPLANE_CHECKOUT" HEAD:topic',
    "git remote remove origin",
    "git config user.email agent@example.com",
    "git config --global core.hooksPath /dev/null",
    'echo "exit 1" > "$(git rev-parse --git-path hooks)/post-commit"',
    "git sparse-checkout set own",
    "git update-index --assume-unchanged notes",
    "git worktree add -q extra",
    "git gc -q --prune=now",
]
# Called again, it only settles what it is asked to.
AGAIN = r"""
for file in $(git grep -lE '^(<{7}|>{7}) ' -- own); do echo settled > "$file"; done
if grep -q '^<<<<<<<' notes; then git show "$(cat "$CONTROL/base"):notes" > notes; fi
edit_status '/^[<=>]\{7\}/d'; own; git add -A
"""


def script(random):
    commands = "\n".join(
        f"{command}; record" for command in random.choices(COMMANDS, k=random.randint(2, 10))
    )
    # Only at the end: a later reset would leave its files with no trace of their origin.
    commands += random.choice(["", "", "\ngit merge -q --no-commit --no-ff topic"])
    last = 'own; ls "own/$ID"/file* > "$CONTROL/$ID.left"; git status > "$CONTROL/$ID.state"'
    return f"{HELPERS}\nif [ $CALL = 1 ]; then\n{commands}\n{last}\nelse n=100; {AGAIN}\nfi\ntick; true"


def notes(**lines):
    return "".join(f"{name}: {lines.get(name, 'as it was')}\n\n\n\n" for name in ["user", "first", *WORKERS])


def users_things(project):
    refs = ("refs/heads/main", "refs/heads/topic", "refs/tags", "refs/remotes", "refs/stash")
    files = [project.root / ".git/config", project.scratch / "home/.gitconfig"]
    return (
        project.git("for-each-ref", *refs),
        project.git("stash", "list"),
        project.git("-C", "../remote.git", "for-each-ref"),
        {file: file.read_bytes() for file in (*files, *project.root.glob(".git/hooks/*"))},
        project.checkout(),
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_random_git_commands_change_nothing_of_the_users_and_lose_no_commit(project, seed):
    random = Random(seed)
    project.configure(failure={"maxRetries": 0}, lanes={"maxLanes": 2})
    project.write("notes", notes())
    project.write("old", "old\n")
    project.commit()
    project.git("tag", "-a", "-m", "First", "v1")
    first = 'hold; sed -i.bak "s/^first:.*/first: landed/" notes; rm notes.bak old; work; tick'
    project.task("TP-0", f'{first}; git add -A; git commit -qm First; git rev-parse HEAD > "$CONTROL/base"')
    for id in WORKERS:
        project.task(id, script(random), after=["TP-0"])
    project.start("TP-0")
    for branch, path, text in (("topic", "draft", "draft\n"), ("main", "notes", notes(user="edited"))):
        project.git("switch", "-qC", branch, "main")
        project.write(path, text)
        project.write(f"new-on-{branch}", "the user's\n")
        project.commit(f"The user's on {branch}")
    project.git("clone", "-q", "--bare", ".", "../remote.git")
    project.git("remote", "add", "-f", "origin", str(project.scratch / "remote.git"))
    project.write("old", "stashed\n")
    project.git("stash", "-q")
    before = users_things(project)

    project.release("TP-0")
    project.run("orch-wait")

    assert users_things(project) == before
    orch = project.state()["orchBranch"]
    assert {*(project.control / "commits").read_text().split()} <= {*project.git("rev-list", "--all").split()}
    assert "The user's" not in project.git("log", "--format=%s", orch)
    assert not project.exec("git", "grep", "-E", "^(<{7}|>{7}) ", orch).stdout
    assert project.landed("notes").startswith("user: as it was\n\n\n\nfirst: landed\n")
    for id in WORKERS:
        merge = project.git("log", "--format=%H", f"--grep=^Merge {id}:", orch)
        changed = project.git("diff", "--name-only", "--no-renames", f"{merge}^", merge).splitlines()
        assert all(path.startswith((f"own/{id}/", f"{project.area}/{id}-", "notes")) for path in changed), id
        if "rebase in progress" not in (project.control / f"{id}.state").read_text():
            assert {*(project.control / f"{id}.left").read_text().split()} <= {*changed}, id
    project.git("fsck", "--no-dangling")
    project.assert_tidy()
