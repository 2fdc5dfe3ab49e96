"""Finding the project's scripts that the checks start, directly or through a task runner."""

import json
import posixpath
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

# A word in a position where a shell or an interpreter expects a program.
_PROGRAM = re.compile(
    r"(?:^|[;&|(\t]|(?:\b(?:(?:ba|z)?sh|source|python[\d.]*|node|tsx|ruby|perl|run)|PYTHON[)}])"
    r"(?: +-\S+)* ) *(?=@?(?:\./)?([\w.-]+(?:/[\w.-]+)*))",
    re.MULTILINE,
)
_WORD = re.compile(r"[\w.:-]+")
_RULE = re.compile(r"^([\w.-][\w. -]*?) *(?:[:?+]?=|:)(.*(?:\n[ \t].*)*)", re.MULTILINE)

Recipes = dict[str, str]  # The commands behind each name.


def scripts_run_by(commands: Iterable[str], read: Callable[[str], str]) -> set[str]:
    """Return the scripts and other programs that `commands` start. `read` gives a file's text, or ""."""
    programs, words, recipes = set[str](), set[str](), Recipes()
    pending = list(commands)
    while pending:
        text = pending.pop()
        found = set(map(posixpath.normpath, _PROGRAM.findall(text))) - programs
        pending += (read(path) for path in found if path.endswith(".sh"))
        programs |= found
        new_words = set(_WORD.findall(text)) - words
        for word in new_words:
            recipes |= _recipes_of(word, read)
        words |= new_words
        pending += (recipes.pop(name) for name in words & recipes.keys())
    return programs


def _recipes_of(runner: str, read: Callable[[str], str]) -> Recipes:
    match runner:
        case "make":
            return _parse_rules(read("Makefile"))
        case "just":
            return _parse_rules(read("justfile"))
        case "tox":
            return {"tox": read("tox.ini")}
        case "npm" | "pnpm" | "yarn" | "bun":
            return _package_scripts(read("package.json"))
    return {}


def _parse_rules(text: str) -> Recipes:
    """Parse a Makefile or justfile. Variables count as rules, as a recipe may name its script in one."""
    rules: Recipes = {}
    for names, recipe in _RULE.findall(text):
        for name in names.split():
            rules[name] = f"{rules.get(name, '')}\n{recipe}"
    return rules


def _package_scripts(text: str) -> Recipes:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        scripts = json.loads(text.removeprefix("\ufeff"))["scripts"]
        return {name: f"{command}\npre{name} post{name}" for name, command in scripts.items()}
    return {}
