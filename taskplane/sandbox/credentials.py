"""The user's credential stores, and the sockets that would let a command act as the user."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from taskplane.sandbox.policy import TMP
from taskplane.util.files import text_if_any
from taskplane.util.redaction import without_credential_lines

_IN_HOME = """
    .ssh .gnupg .netrc .git-credentials .git-credential-cache .cache/git/credential .password-store
    .aws .azure .oci .kube .docker .vault-token .terraform.d/credentials.tfrc.json .terraformrc .ray
    .pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials .pgpass .my.cnf
    .cache/huggingface/token .cache/huggingface/stored_tokens .bash_history .zsh_history
    .mozilla .thunderbird .pki .var/app snap/firefox snap/chromium
    .1password .colima .orbstack .rd/docker.sock
    .copilot .cursor .qwen .continue .factory .aider.conf.yml
    Library/Keychains Library/Cookies Library/Safari
"""
# In the folders for settings and data, on Linux and macOS.
_IN_APP_FOLDERS = """
    gh hub glab-cli git/credentials gcloud doctl rclone containers/auth.json helm/registry op sops
    pypoetry/auth.toml uv/credentials pnpm/auth.ini composer/auth.json keyrings kwalletd python_keyring
    google-chrome chromium microsoft-edge BraveSoftware vivaldi opera mozilla Firefox Google/Chrome
    github-copilot cursor Cursor Claude amp goose Code/User/globalStorage
"""
# The variables that move a store elsewhere.
_LOCATIONS = """
    GH_CONFIG_DIR GNUPGHOME KUBECONFIG DOCKER_CONFIG CLOUDSDK_CONFIG NETRC AZURE_CONFIG_DIR AWS_CONFIG_FILE
    XDG_RUNTIME_DIR RAY_TMPDIR
"""
_SOCKET_VARIABLES = ("TMUX", "DOCKER_HOST", "CONTAINER_HOST", "DBUS_SESSION_BUS_ADDRESS")
_SOCKET_PATH = re.compile(r"(?:^|unix://|unix:path=)(/[^,;]+)")


def protected_paths() -> list[Path]:
    """Return the paths to hide. A variable may name a folder such as /tmp, which holds much more."""
    general = (TMP, Path.home(), *Path.home().parents)
    return [path for path in (*_credential_stores(), *_control_sockets()) if path not in general]


def _credential_stores() -> Iterator[Path]:
    home = Path.home()
    yield from (home / name for name in _IN_HOME.split())
    for folder in (config_home(), data_home(), home / "Library/Application Support"):
        if folder.is_dir():
            yield from (folder / name for name in _IN_APP_FOLDERS.split())
    for name in _LOCATIONS.split():
        yield from map(Path, filter(None, os.environ.get(name, "").split(os.pathsep)))
    yield from filter(has_credentials, _mixed_files())


def _control_sockets() -> Iterator[Path]:
    """Yield the sockets that may lie outside /run and /tmp, or in a part of /tmp that is shown."""
    for name in _SOCKET_VARIABLES:
        yield from map(Path, _SOCKET_PATH.findall(os.environ.get(name, "")))
    tmux_folder = Path(os.environ.get("TMUX_TMPDIR") or TMP, f"tmux-{os.getuid()}")
    with suppress(OSError):  # The server may start after the command, and only what exists can be hidden.
        tmux_folder.mkdir(mode=0o700, exist_ok=True)
    yield from (tmux_folder, TMP / tmux_folder.name, TMP / ".X11-unix", TMP / "ray")


def registry_settings() -> dict[str, Path]:
    """Return the files that name the user's package registries, by the variable that replaces each."""
    home, variables = Path.home(), os.environ
    npm = variables.get("NPM_CONFIG_USERCONFIG") or variables.get("npm_config_userconfig") or home / ".npmrc"
    pip = [variables.get("PIP_CONFIG_FILE"), config_home() / "pip/pip.conf", home / ".pip/pip.conf"]
    found = {"npm_config_userconfig": Path(npm)}
    if pip_file := next(filter(has_credentials, map(Path, filter(None, pip))), None):
        found["PIP_CONFIG_FILE"] = pip_file
    return found


def has_credentials(file: Path) -> bool:
    with suppress(OSError):
        return without_credential_lines(text := text_if_any(file)) != text
    return False


def config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def data_home() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")


def _mixed_files() -> list[Path]:
    """Return the settings files that tools need, and that are hidden only if they hold a credential."""
    home, config = Path.home(), config_home()
    in_home = (".gitconfig", ".pip/pip.conf", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".bundle/config")
    in_config = ("git/config", "pip/pip.conf", "pnpm/rc")
    listed = [*(home / name for name in in_home), *(config / name for name in in_config)]
    return [*listed, *registry_settings().values()]
