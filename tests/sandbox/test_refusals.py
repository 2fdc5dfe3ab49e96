"""A failure that the sandbox has caused names the preference that would allow it."""

import pytest

pytestmark = pytest.mark.quick

ALLOW = "To allow it: taskplane config --user sandbox."


def test_a_refused_write_names_its_folder(machine):
    file = machine.write("tool data/old").with_name("new")
    assert machine.explains('touch "$1"', file) == [
        f"The sandbox does not allow writing to {file}. {ALLOW}writable '{file.parent}'"
    ]


@pytest.mark.parametrize(
    ("program", "name"), [("mkdir", ".tool"), ("mkdir", ".config/tool"), ("touch", ".tool.json")]
)
def test_a_folder_that_holds_credentials_is_never_suggested(machine, program, name):
    machine.write(".config/gh/hosts.yml")
    path = machine.home / name
    (note,) = machine.explains(f'{program} "$1"', path)
    assert note.endswith(f"To allow it: {program} {path} && taskplane config --user sandbox.writable {path}")


def test_neither_the_checkout_nor_the_journal_is_suggested(machine):
    code, journal = machine.write("project/app.py"), machine.write("project/runtime/journal.db")
    own = {"checkouts": (code.parent,), "hidden": (journal.parent,)}
    machine.sandbox = machine.sandbox.model_copy(update=own)

    notes = machine.explains('rm "$1"; cat "$2"', code, journal)

    assert len(notes) == 2 and not any(ALLOW in note for note in notes)


def test_the_suggestion_keeps_what_the_user_has_allowed(machine):
    first, second = (machine.write(f"{name}/file").parent for name in ("first", "second"))
    machine.allow(writable=(first,))
    (note,) = machine.explains('touch "$1/new"', second)
    assert note.endswith(f"""{ALLOW}writable '["{first}", "{second}"]'""")


def test_a_hidden_file_is_named(machine):
    file = machine.write(".aws/credentials")
    assert machine.explains('cat "$1"', file) == [f"The sandbox hides {file}. {ALLOW}readable {file}"]


def test_a_withheld_variable_is_named(machine, monkeypatch):
    monkeypatch.setenv("NPM_TOKEN", "dummy")
    assert machine.explains(': "${NPM_TOKEN:?}"') == [
        f"The sandbox withholds $NPM_TOKEN. {ALLOW}passEnv NPM_TOKEN"
    ]


def test_a_refused_login_names_the_hidden_registry_file(machine):
    npmrc = machine.write(".npmrc", "//npm.invalid/:_authToken=dummy\n")
    assert machine.explains("echo 'npm error code E401'; false") == [
        f"The sandbox hides {npmrc}. {ALLOW}readable {npmrc}"
    ]


@pytest.mark.parametrize(
    "script",
    [
        'cat "$HOME/missing"',
        'touch file; "$PWD/file"',
        "ls /usr/bin/env; false",
        'echo "in $HOME/x.py"; false',
        "echo 'FAILED test_api - assert 401 == 200: error'; false",
        "echo '/usr/bin/env: Permission denied'; false",
    ],
)
def test_another_failure_is_not_blamed_on_the_sandbox(machine, script):
    machine.write("x.py")
    machine.write(".npmrc", "//npm.invalid/:_authToken=dummy\n")
    assert machine.explains(script) == []


def test_nodes_report_of_a_folder_that_it_may_not_create_is_explained(machine):
    folder = machine.write("tool/old").parent
    (note,) = machine.explains("""echo "ENOENT: no such file or directory, mkdir '$1/a/b'"; false""", folder)
    assert note.endswith(f"{ALLOW}writable {folder}")
