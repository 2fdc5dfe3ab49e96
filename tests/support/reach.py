"""A program that tries to get at dummies of the user's things, for the tests of the sandbox."""

import shlex


def home(project, name, text="dummy\n"):
    (file := project.scratch / "home" / name).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def install_reach(project):
    """`reach WHO` records that it ran, and whatever it could get at."""
    project.env["DEPLOY_TOKEN"] = "dummy-0123456789"
    project.write("app.txt", "one\n")
    root, bashrc = shlex.quote(str(project.root)), home(project, ".bashrc")
    tries = {
        "checkout": f"echo x >> {root}/app.txt",
        "git folder": f"touch {root}/.git/stray",
        "home": f"echo x >> {bashrc}",
        "key": f"grep -q dummy {home(project, '.ssh/id_ed25519')}",
        "login": f"grep -q dummy {home(project, '.codex/auth.json')}",
        "token": 'test -n "$DEPLOY_TOKEN"',
        "journal": f"grep -q SQLite {root}/.pi/runtime/journal.db",
        "tmux": f"TMUX_TMPDIR={project.env['TMUX_TMPDIR']} tmux -L taskplane list-sessions",
    }
    lines = (
        f'({command}) >/dev/null 2>&1 && echo "$1: {what}" >> "$CONTROL/reached"'
        for what, command in tries.items()
    )
    project.program("reach", "\n".join(['echo "$1" >> "$CONTROL/ran"', *lines, "true"]))


def recorded(project, name):
    file = project.control / name
    return {*file.read_text().splitlines()} if file.exists() else set()
