"""How a project installs its dependencies, going by its lock files."""

from pathlib import Path

_INSTALLERS = {
    "package-lock.json": "npm ci",
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "bun.lockb": "bun install --frozen-lockfile",
    "uv.lock": "uv sync --frozen",
    "poetry.lock": "poetry install",
    "Cargo.lock": "cargo fetch --locked",
    "go.sum": "go mod download",
    "Gemfile.lock": "bundle install",
}


def install_commands(root: Path) -> list[str]:
    return list(dict.fromkeys(command for lock, command in _INSTALLERS.items() if (root / lock).is_file()))
