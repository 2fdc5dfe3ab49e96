"""The project's own package cache. In the user's, a task could plant code that later runs unconfined."""

import os
from contextlib import suppress
from pathlib import Path

# The folder in the cache for each variable. Most other tools follow XDG_CACHE_HOME.
_FOLDERS = {
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "UV_TOOL_DIR": "uv-tools",
    "POETRY_CACHE_DIR": "pypoetry",
    "PDM_LOG_DIR": "pdm-logs",
    "HATCH_DATA_DIR": "hatch-data",
    "PRE_COMMIT_HOME": "pre-commit",
    "npm_config_cache": "npm",
    "PNPM_HOME": "pnpm-home",  # There, pnpm installs the version of itself that a project names.
    "COREPACK_HOME": "node/corepack",
    "YARN_GLOBAL_FOLDER": "yarn-global",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "CARGO_HOME": "cargo",
    "GOPATH": "go",
    "GOMODCACHE": "go/pkg/mod",
    "GOCACHE": "go-build",
    "GRADLE_USER_HOME": "gradle",
    "MAVEN_USER_HOME": "maven",
    "NUGET_PACKAGES": "nuget",
    "DOTNET_CLI_HOME": "dotnet",
}
_BROWSERS = ("ms-playwright", "Cypress", "puppeteer")  # People install these once, and not in each setup.


def cache_variables(cache: Path, environment: dict[str, str], workdir: Path) -> dict[str, str]:
    variables = {name: f"{cache}/{folder}" for name, folder in _FOLDERS.items()}
    variables["XDG_CACHE_HOME"] = str(cache)
    if any((folder / "pnpm-lock.yaml").exists() for folder in (workdir, *workdir.parents)):
        # npm warns of this setting. Without it, pnpm would make its store in the worktree.
        variables |= dict.fromkeys(("npm_config_store_dir", "pnpm_config_store_dir"), str(cache / "pnpm"))
    if not any(map(str.isspace, str(cache))):  # Maven splits its options at spaces.
        local = f"-Dmaven.repo.local={cache / 'maven/repository'}"
        variables["MAVEN_OPTS"] = f"{environment.get('MAVEN_OPTS', '')} {local}".strip()
    return variables


def create_cache(cache: Path) -> None:
    """Create the cache, with links to the user's settings and downloads that tools will look for in it."""
    home = Path.home()
    cargo = Path(os.environ.get("CARGO_HOME") or home / ".cargo")
    gradle = Path(os.environ.get("GRADLE_USER_HOME") or home / ".gradle")
    downloads = Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache")
    sources = {f"cargo/{name}": cargo / name for name in ("config.toml", "config", "credentials.toml", "bin")}
    sources |= {f"gradle/{name}": gradle / name for name in ("gradle.properties", "init.d", "init.gradle")}
    sources |= {
        f"{name}/{version.name}": version for name in _BROWSERS for version in downloads.glob(f"{name}/[!.]*")
    }
    cache.mkdir(parents=True, exist_ok=True)
    for name, source in sources.items():
        if source.exists() and not (cache / name).parent.is_symlink():  # A task may have replaced it.
            with suppress(OSError):  # The link exists already.
                (cache / name).parent.mkdir(exist_ok=True)
                (cache / name).symlink_to(source)
