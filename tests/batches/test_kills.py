"""Kills at moments that `make chaos` meets only now and then."""

import psutil

HOLD = 'rm "$0"; touch "$CONTROL/holding-git"; exec sleep 600'


def hook(project, name, script):
    (path := project.root / ".git/hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_a_killed_runners_git_does_not_go_on_in_the_next_attempts_worktree(project):
    hook(project, "pre-commit", f'[ -z "$TASKPLANE_LANE" ] || {{ {HOLD}; }}')
    project.task("TP-1")
    project.start("git")
    psutil.Process(int(project.tmux("list-panes", "-aF", "#{pane_pid}"))).kill()
    project.run("orch-wait")
    project.assert_tidy()


def test_a_killed_engines_checkout_does_not_go_on_under_the_next_verification(project):
    project.configure(merge={"verify": ["true"]})
    project.write(".gitattributes", "large filter=slow\n")
    project.write("large", "text\n")
    project.git("config", "filter.slow.smudge", "download || cat")
    project.program("download", f"case $PWD in */merge) {HOLD} ;; esac; cat")
    project.task("TP-1")
    project.start("git")
    project.kill_engine()
    project.run("orch-resume")
    project.assert_tidy()
