"""What a single confined command can reach."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import pytest

from taskplane.sandbox.sandbox import Grants

pytestmark = pytest.mark.quick

CONNECT = (
    f"{sys.executable} -ISc 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])' \"$1\""
)
STORES = (
    *(".ssh/id_ed25519", ".config/gh/hosts.yml", ".git-credentials", ".netrc", ".gnupg/key", ".pypirc"),
    *(".aws/credentials", ".config/gcloud/credentials.db", ".azure/tokens", ".kube/config"),
    *(".docker/config.json", ".cargo/credentials.toml"),
    *(".mozilla/firefox/key4.db", ".config/chromium/Cookies"),
)


@pytest.fixture
def _hides_sockets(backend):
    if backend == "landlock" and ctypes.CDLL(None).syscall(444, None, 0, 1) < 9:
        pytest.skip("this kernel's Landlock does not cover sockets")


def test_only_the_worktree_the_temporary_folder_and_the_cache_are_writable(machine):
    assert machine.writes(machine.worktree / "new")
    assert machine.can('echo x > "$TMPDIR/file" && mktemp -d && echo x > "$XDG_CACHE_HOME/file"')
    assert (machine.sandbox.temp / "file").exists() and (machine.sandbox.cache / "file").exists()
    for file in (machine.write(".bashrc"), machine.home / "new", machine.folder / "new"):
        assert not machine.writes(file)


def test_no_other_way_of_changing_a_file_works(machine):
    file = machine.write("notes")
    for script in ('rm "$1"', 'mv "$1" moved', 'truncate -s0 "$1"', 'ln "$1" hard && echo x > hard'):
        assert not machine.can(script, file)
    assert not machine.can('ln -s "$1" soft && echo x > soft', file)
    assert file.read_text() == "dummy\n"


def test_credential_stores_are_hidden_and_toolchains_are_not(machine):
    tools = [machine.write(name) for name in (".cargo/bin/cargo", ".nvm/node", ".config/ruff/ruff.toml")]
    stores = [machine.write(name) for name in STORES]

    found = machine.run('grep -l dummy "$@"', *tools, *stores).stdout

    assert found.split() == [*map(str, tools)]


def test_a_store_is_hidden_wherever_a_link_or_a_variable_has_moved_it(machine, monkeypatch):
    linked, moved = machine.write("dotfiles/ssh/id_ed25519"), machine.write("work/cluster.yaml")
    key_file = machine.write("work/service-account.json")
    (machine.home / ".ssh").symlink_to(linked.parent)
    monkeypatch.setenv("KUBECONFIG", f"/nowhere:{moved}")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(key_file))

    assert not any(map(machine.reads, (linked, machine.home / ".ssh/id_ed25519", moved, key_file)))


@pytest.mark.parametrize(("name", "value"), [("AUTH_PATH", "/"), ("XDG_RUNTIME_DIR", "/tmp")])
def test_a_variable_does_not_hide_a_general_folder(machine, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert machine.reads(machine.write("notes")) and machine.can('echo x > "$TMPDIR/file"')


def test_the_files_of_other_programs_in_tmp_are_hidden(machine, tmp_path):
    if not tmp_path.is_relative_to("/tmp"):
        pytest.skip("pytest's folder is not in /tmp")
    (file := tmp_path / "notes").write_text("dummy")
    assert not machine.reads(file)


def test_a_program_in_tmp_is_readable_with_its_installation(machine, monkeypatch, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "data").write_text("dummy")
    (tmp_path / "bin/tool").write_text('#!/bin/sh\ncat "${0%/*}/../data"\n')
    (tmp_path / "bin/tool").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")

    assert machine.run("tool").stdout == "dummy"
    assert not machine.writes(tmp_path / "data")


@pytest.mark.usefixtures("_hides_sockets")
@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("SSH_AUTH_SOCK", "{}"),
        ("DOCKER_HOST", "unix://{}"),
        ("DBUS_SESSION_BUS_ADDRESS", "unix:path={},guid=1"),
        ("TMUX", "{},1,0"),
    ],
)
def test_a_control_socket_is_out_of_reach_until_the_user_allows_it(machine, monkeypatch, variable, value):
    address = machine.listen(machine.folder / "service/socket")
    monkeypatch.setenv(variable, value.format(address))

    assert not machine.can(CONNECT, address)
    machine.allow(writable=(address,))
    assert machine.can(CONNECT, address)


@pytest.mark.usefixtures("_hides_sockets")
def test_a_tmux_server_that_starts_later_is_out_of_reach(machine):
    address = machine.folder / f"tmux-{os.getuid()}/default"
    script = f"echo started; read _; {CONNECT}"
    environment = machine.sandbox.environment(os.environ, machine.worktree)
    command = machine.sandbox.command(["sh", "-c", script, "sh", str(address)], machine.worktree, environment)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=environment, **pipes) as process:
        process.stdout.readline()
        machine.listen(address)
        assert b"Error" in process.communicate(b"\n")[1]


def test_a_socket_in_the_temporary_folder_works(machine):
    script = "import os, socket; a = os.environ['TMPDIR'] + '/s'; s = socket.create_server(a, family=1)"
    assert machine.can('"$1" -ISc "$2; socket.socket(1).connect(a)"', sys.executable, script)


def test_another_process_can_be_neither_signalled_nor_read(machine):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"DEPLOY_TOKEN": "dummy"}) as other:
        assert not machine.can('kill -0 "$1"', other.pid)
        assert not machine.reads(Path(f"/proc/{other.pid}/environ"))
        assert not machine.reads(Path(f"/proc/{other.pid}/root{machine.write('.ssh/key')}"))


def test_setup_may_signal_another_process_but_cannot_read_it(machine):
    machine.sandbox = machine.sandbox.keeping_processes()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"DEPLOY_TOKEN": "dummy"}) as other:
        assert machine.can('kill -0 "$1"', other.pid)
        assert not machine.reads(Path(f"/proc/{other.pid}/environ"))
        assert not machine.reads(Path(f"/proc/{other.pid}/root{machine.write('.ssh/key')}"))


def test_a_read_only_role_cannot_write_the_worktree(machine):
    (file := machine.worktree / "code").write_text("dummy\n")
    machine.sandbox = machine.sandbox.read_only()

    assert machine.reads(file) and not machine.writes(file)
    assert machine.can('echo x > "$TMPDIR/file"')


def test_settings_in_a_writable_folder_stay_read_only(machine, backend):
    settings, hook = machine.write(".cli/settings.json"), machine.write(".cli/hooks/start")
    grants = Grants(writable=(settings.parent,), readable=(settings, hook.parent))
    machine.sandbox = machine.sandbox.allowing(grants)

    assert machine.can('echo x > "$1/draft" && mv "$1/draft" "$1/login"', settings.parent)
    # Landlock cannot take a right back inside a folder, as its description says.
    assert machine.writes(settings) == machine.writes(hook) == (backend == "landlock")


def test_the_user_can_allow_more(machine):
    key, shared = machine.write(".ssh/id_ed25519"), machine.write("shared/file")
    machine.allow(readable=(key.parent,), writable=(shared.parent,))

    assert machine.reads(key) and not machine.writes(key)
    assert machine.writes(shared)


def test_a_registry_is_kept_without_its_token_until_the_user_allows_it(machine):
    npmrc = machine.write(".npmrc", "registry=https://npm.invalid/\n//npm.invalid/:_authToken=dummy\n")
    pip = machine.write(".config/pip/pip.conf", "[global]\nindex-url = https://me:dummy@pip.invalid/simple\n")
    show = 'cat "${npm_config_userconfig:-$1}" "${PIP_CONFIG_FILE:-$2}"'

    seen = machine.run(show, npmrc, pip).stdout
    assert "registry=https://npm.invalid/" in seen and "https://pip.invalid/simple" in seen
    assert "dummy" not in seen and not machine.reads(npmrc) and not machine.reads(pip)

    machine.allow(readable=(npmrc, pip))
    assert machine.run(show, npmrc, pip).stdout == npmrc.read_text() + pip.read_text()


def test_a_settings_file_without_a_token_stays_readable(machine):
    assert machine.reads(machine.write(".npmrc", "init-author-name=dummy\n//x/:_authToken=${NPM_TOKEN}\n"))


def test_a_command_starts_as_it_would_without_the_sandbox(machine):
    assert machine.run("exit 7").returncode == 7
    assert machine.sandbox.exit_code(machine.run("kill -TERM $$").returncode) == -15
    assert machine.run("yes | head -1; echo two >/dev/null").stderr == ""
    with pytest.raises(FileNotFoundError):
        machine.sandbox.command(["no-such-program"], machine.worktree, os.environ)
