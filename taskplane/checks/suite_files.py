"""Recognising the files that hold tests or configure checks, and undoing changes to those parts of a file."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress

from taskplane.settings.files.names import CONFIG_FILE, ORCHESTRATOR_YAML, RUNNER_YAML

_TEST_MODULE = re.compile(
    r"(^|/)(test_[^/]*\.(py|rb|c|cc|cpp|sh)|tests?\.\w+|test-[^/]*\.[cm]?[jt]s|[^/]*[._-](test|spec)s?\.(?!json|ya?ml)\w+"
    r"|[^/]*(Tests?|Spec|IT)\.(java|kt|scala|cs|php|swift)|[^/]*\.(bats|test-d\.ts))$"
)
_TEST_SUPPORT = re.compile(r"(^|/)(tests?|testing|__tests__|__mocks__|spec|e2e|testdata)/|\.snap$")
_PROSE = re.compile(r"\.(md|mdx|rst)$", re.IGNORECASE)
_SETTINGS = re.compile(
    r"(^|/)((GNUm|[mM])akefile|[^/]*\.mk|\.?[jJ]ustfile|Taskfile\.ya?ml|Rakefile|CMakeLists\.txt"
    r"|conftest\.py|sitecustomize\.py|noxfile\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|setup\.cfg|\.coveragerc"
    r"|\.?ruff\.toml|\.flake8|\.?pylintrc|\.?mypy\.ini|pyrightconfig\.json|\.pre-commit-config\.yaml"
    r"|(jest|vitest|vite|karma|playwright|cypress|ava|eslint)\.(conf|config|setup|workspace)\.[\w.]+"
    r"|\.(mocharc|eslintrc|nycrc|c8rc|taprc)[\w.]*|\.eslintignore|biome\.jsonc?|tsconfig[\w.-]*\.json"
    r"|turbo\.json|nx\.json|pnpm-workspace\.yaml|\.npmrc|\.cargo/config(\.toml)?|nextest\.toml|\.?clippy\.toml"
    r"|\.golangci\.\w+|\.rspec|phpunit\.xml[\w.]*|pom\.xml|\.mvn/[\w.]+|(build|settings)\.gradle(\.kts)?)$"
)
# The parts of a manifest that concern checks. The rest, such as its dependencies, is ordinary work.
_PACKAGE_KEYS = ("scripts", "workspaces", "jest", "mocha", "ava", "tap", "c8", "nyc", "xo", "eslintConfig")
_CARGO_KEYS = ("lib", "bin", "test", "lints", "features", "profile")
_INSTALLERS = ("uv", "poetry", "setuptools", "setuptools_scm", "flit")
# An item at the top level that is compiled only for tests, with its attributes.
_RUST_TESTS = re.compile(
    r"^(?:#\[.*\n)*#\[(?:cfg\((?:all\()?test|(?:\w+::)?test)\b.*?\](?:\s*#\[.*\])*\s*"
    r"(?:.*[;}]\r?$|(?s:.*?)^\}.*)\n?",
    re.MULTILINE,
)


def is_test_module(path: str) -> bool:
    """Whether the file's name says that it holds tests, and not only fixtures or helpers."""
    return bool(_TEST_MODULE.search(path)) and not _PROSE.search(path)


def is_test_file(path: str) -> bool:
    return is_test_module(path) or bool(_TEST_SUPPORT.search(path) and not _PROSE.search(path))


def is_settings_file(path: str) -> bool:
    return bool(_SETTINGS.search(path))


def is_own_config(path: str) -> bool:
    """Whether the file is Taskplane's own config, which lists the checks."""
    return posixpath.basename(path) in (CONFIG_FILE, RUNNER_YAML, ORCHESTRATOR_YAML)


def is_manifest(path: str) -> bool:
    return posixpath.basename(path) in _MANIFEST_READERS


def is_mixed_file(path: str) -> bool:
    """Whether the file may hold both ordinary code and tests or check settings."""
    return path.endswith(".rs") or is_manifest(path)


def with_earlier_checks(path: str, before: str, after: str) -> str:
    """Return a mixed file's text `after`, with the tests or settings that it had `before`."""
    if path.endswith(".rs"):
        old, new = ([item.strip() for item in _RUST_TESTS.findall(text)] for text in (before, after))
        return after if set(old) <= set(new) else "\n".join([_RUST_TESTS.sub("", after), *old, ""])
    read_settings = _MANIFEST_READERS[posixpath.basename(path)]
    with suppress(ValueError, TypeError, AttributeError):  # The checks will report an invalid manifest.
        if (earlier := read_settings(before)) == read_settings(after):
            return after
        if read_settings is _package_settings:  # A new dependency stays, since the lock file has it.
            rest = {key: value for key, value in _json(after).items() if key not in _PACKAGE_KEYS}
            return json.dumps(rest | earlier, indent=2)
    return before


def _json(text: str) -> dict[str, object]:
    return dict(json.loads(text.removeprefix("\ufeff") or "{}"))


def _package_settings(text: str) -> dict[str, object]:
    return {key: value for key, value in _json(text).items() if key in _PACKAGE_KEYS}


def _pyproject_settings(text: str) -> dict[str, object]:
    tools = tomllib.loads(text).get("tool", {})
    return {name: settings for name, settings in tools.items() if name not in _INSTALLERS}


def _cargo_settings(text: str) -> dict[str, object]:
    manifest = tomllib.loads(text)
    workspace, package = manifest.get("workspace", {}), manifest.get("package", {})
    nested = {key: workspace.get(key) for key in ("members", "default-members", "exclude", "lints")}
    return {key: manifest.get(key) for key in _CARGO_KEYS} | nested | {"autotests": package.get("autotests")}


_MANIFEST_READERS: dict[str, Callable[[str], dict[str, object]]] = {
    "package.json": _package_settings,
    "pyproject.toml": _pyproject_settings,
    "Cargo.toml": _cargo_settings,
}
