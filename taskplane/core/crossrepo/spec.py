"""The parsed spec of a cross-repository run.

A *child* is a repository, or a package in one, that gets its own task. A *contract* describes an interface
between children, with *fixtures* such as schemas and examples. Prompts show these models' schemas.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from taskplane.util.model import Model
from taskplane.util.roots import SOLE_REPOSITORY, qualified

Completion = Literal["staged", "draft-pr"]
CONTRACTS = "contracts"  # The name of a folder in the project's folder, and in each child's.
NONE = "none"
MAX_CHILDREN = 30
_MAX_PATH_LENGTH = 500
_BOLD = re.compile(r"^\*\*([^/*][^*]*)\*\*$")
_PATH = re.compile(r"(?:`([^`\s]+)`|([^`\s]*(?:[/*]|\.\w)[^`\s]*?))(?:\s+\([^()]*\))?\.?")


def child_name(written: str) -> str:
    """Normalize a name of the form `ID`, `ID:folder` or, in a project of one repository, `./folder`."""
    if written.strip().startswith("./"):
        return package_name(written)
    repo, _, folder = written.strip().partition(":")
    folder = posixpath.normpath(folder.strip().replace("\\", "/"))
    return repo.strip().lower() + ("" if folder == "." else f":{folder}")


def package_name(written: str) -> str:
    """Name a child in a project of one repository, where a folder is enough."""
    folder = posixpath.normpath(written.strip().rpartition(":")[2].replace("\\", "/"))
    return SOLE_REPOSITORY if folder == "." else f"./{folder}"


def path_in(entry: str) -> str | None:
    """Return the path of an entry that is only a file, folder or glob, perhaps with a remark in brackets."""
    entry = _BOLD.sub(r"\1", entry.strip())
    found = _PATH.fullmatch(entry) if len(entry) <= _MAX_PATH_LENGTH else None
    return (found[1] or found[2]).replace(":", "/", 1) if found else None


def _as_text(content: object) -> object:
    return content if isinstance(content, str) else json.dumps(content, indent=2, ensure_ascii=False)


ChildName = Annotated[str, AfterValidator(child_name)]
Files = dict[str, Annotated[str, BeforeValidator(_as_text)]]


class Child(Model):
    name: ChildName = Field(description="A repository's ID or, for a package in one, `ID:folder`.")
    scope: str = Field("", description="What changes in it, in a sentence or two.")
    criteria: tuple[str, ...] = Field((), description="What its tester checks. At least one.")
    depends_on: tuple[ChildName, ...] = Field((), description="The children whose code it needs first.")
    build: str = Field("", description="A command for its folder, or `none`. Empty: the one that was found.")
    test: str = Field("", description="A command for its folder. Empty: the one that was found.")
    branch: str = Field("", description="Empty, unless the operator names one.")

    @property
    def repo(self) -> str:
        return SOLE_REPOSITORY if self.name.startswith("./") else self.name.partition(":")[0]

    @property
    def folder(self) -> str:
        """The path from its repository's root. Empty if the child is the whole repository."""
        return self.name.removeprefix("./") if self.name.startswith("./") else self.name.partition(":")[2]

    @property
    def commands(self) -> tuple[str, ...]:
        """Its build and test commands, to be run from its repository's root."""
        cd = f"cd {shlex.quote(f'./{self.folder}')} || exit; " if self.folder else ""
        return tuple(f"{cd}{command}" for command in (self.build, self.test) if command not in ("", NONE))

    @property
    def is_inside(self) -> bool:
        return not self.folder.startswith(("/", "..")) and self.name.isprintable()

    def holds(self, path: str) -> bool:
        return not self.folder or f"{path}/".startswith(f"{self.folder}/")

    def is_copy(self, path: str, contracts: Iterable["Contract"]) -> bool:
        return path.startswith(tuple(self.fixture(f"{contract.name}.") for contract in contracts))

    def fixture(self, file: str) -> str:
        """Return the path of its copy of a contract's file, from its repository's root."""
        return posixpath.join(self.folder, CONTRACTS, file)


class Contract(Model):
    name: str = Field(description="Lower-case letters, digits and hyphens.")
    producer: ChildName
    consumers: tuple[ChildName, ...]
    meaning: str = Field("", description="What no format can say: units, nulls, order, errors.")
    version: int = Field(1, ge=1)
    files: Files = Field(
        default_factory=dict,
        description="Each fixture's text, by a name such as NAME.schema.json or NAME.error.example.json.",
    )

    @property
    def note(self) -> str:
        return f"{self.name}.md"

    @property
    def parties(self) -> tuple[str, ...]:
        return self.producer, *self.consumers


class CrossRepoSpec(Model):
    children: tuple[Child, ...] = Field((), max_length=MAX_CHILDREN)
    contracts: tuple[Contract, ...] = Field((), description="One for each interface between children.")
    out_of_scope: tuple[str, ...] = Field(
        (), description="What must not change. An entry that is only a path, as `api/v1/`, is enforced."
    )
    completion: Completion = Field("staged", description="As it is, unless the operator asks for the other.")

    def child(self, name: str) -> Child:
        return next(child for child in self.children if child.name == name)

    def contracts_of(self, child: str) -> tuple[Contract, ...]:
        return tuple(contract for contract in self.contracts if child in contract.parties)

    def with_contract(self, contract: Contract) -> "CrossRepoSpec":
        contracts = tuple(contract if old.name == contract.name else old for old in self.contracts)
        return self.model_copy(update={"contracts": contracts})

    def off_limits(self, child: Child | None) -> list[str]:
        """Return the paths that the child may not change or, for None, that other tasks may not change."""
        elsewhere = tuple(f"{other.repo}/" for other in self.children if child and other.repo != child.repo)
        paths = [path for path in map(path_in, self.out_of_scope) if path and not path.startswith(elsewhere)]
        for other in self.children:
            if not child:
                files = (file for each in self.contracts_of(other.name) for file in (each.note, *each.files))
                paths += (qualified(other.repo, other.fixture(file)) for file in files)
            elif other.repo == child.repo and not other.holds(child.folder):
                paths.append(qualified(other.repo, other.folder))
        return paths


class ChildLink(Model):
    """Links a task to the child whose work it does."""

    child: str
    contract_tests: dict[str, str] = Field(default_factory=dict)  # The planned test file for each contract.
    refusal: str = ""  # Why its plan was refused. The child is planned again before the task can start.


def contract_versions(contracts: tuple[Contract, ...]) -> dict[str, int]:
    return {contract.name: contract.version for contract in contracts}
