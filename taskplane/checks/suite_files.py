"""Which files are tests or say how checks run, and what such a file is with its earlier tests put back."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable
from contextlib import suppress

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
_RUST_TESTS = re.compile(r"^#\[cfg\((all\()?test\b.*\n(#\[.*\n)*(pub )?mod \w+", re.MULTILINE)
_SCRIPT = re.compile(
    r"""(?:^|[;&|(\t"]|\b(?:(?:ba|z)?sh|source|python[\d.]*|node|tsx|ruby|perl|run)(?: +-\S+)* ) *"""
    r"""(?=@?(?:\./)?([\w.-]+(?:/[\w.-]+)*))""",
    re.MULTILINE,
)


def is_test_module(path: str) -> bool:
    """Whether its name says that it holds tests, and not only what they use."""
    return bool(_TEST_MODULE.search(path)) and not _PROSE.search(path)


def is_test_file(path: str) -> bool:
    return is_test_module(path) or bool(_TEST_SUPPORT.search(path) and not _PROSE.search(path))


def is_settings_file(path: str) -> bool:
    return bool(_SETTINGS.search(path))


def is_mixed_file(path: str) -> bool:
    """Whether only a part of it can be tests or their settings."""
    return path.endswith(".rs") or posixpath.basename(path) in _MANIFEST_PARTS


def scripts_run_by(commands: Iterable[str]) -> set[str]:
    """The words that stand where a shell or an interpreter expects a program. Some are paths."""
    return {posixpath.normpath(word) for command in commands for word in _SCRIPT.findall(command)}


def with_earlier_checks(path: str, before: str, after: str) -> str:
    """A mixed file's text `after`, with the tests or settings that it had `before`."""
    if path.endswith(".rs"):  # By convention its tests come last. The code above them must stay as it is.
        old, new = _RUST_TESTS.search(before), _RUST_TESTS.search(after)
        return after[: new.start() if new else None] + before[old.start() :] if old else after
    part = _MANIFEST_PARTS[posixpath.basename(path)]
    with suppress(ValueError, TypeError, AttributeError):  # The checks will say what is wrong with it.
        if (earlier := part(before)) == part(after):
            return after
        if part is _package_part:  # A dependency that the task added stays, as the lock file has it.
            rest = {key: value for key, value in _json(after).items() if key not in _PACKAGE_KEYS}
            return json.dumps(rest | earlier, indent=2)
    return before


def _json(text: str) -> dict[str, object]:
    return dict(json.loads(text.removeprefix("\ufeff") or "{}"))


def _package_part(text: str) -> dict[str, object]:
    return {key: value for key, value in _json(text).items() if key in _PACKAGE_KEYS}


def _pyproject_part(text: str) -> dict[str, object]:
    tools = tomllib.loads(text).get("tool", {})
    return {name: settings for name, settings in tools.items() if name not in _INSTALLERS}


def _cargo_part(text: str) -> dict[str, object]:
    manifest = tomllib.loads(text)
    workspace, package = manifest.get("workspace", {}), manifest.get("package", {})
    nested = {key: workspace.get(key) for key in ("members", "default-members", "exclude", "lints")}
    return {key: manifest.get(key) for key in _CARGO_KEYS} | nested | {"autotests": package.get("autotests")}


_MANIFEST_PARTS: dict[str, Callable[[str], dict[str, object]]] = {
    "package.json": _package_part,
    "pyproject.toml": _pyproject_part,
    "Cargo.toml": _cargo_part,
}
