"""Which of the project's scripts the checks start, themselves or through a task runner."""

import json
import posixpath
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

# A word that stands where a shell or an interpreter expects a program.
_PROGRAM = re.compile(
    r"(?:^|[;&|(\t]|(?:\b(?:(?:ba|z)?sh|source|python[\d.]*|node|tsx|ruby|perl|run)|PYTHON[)}])"
    r"(?: +-\S+)* ) *(?=@?(?:\./)?([\w.-]+(?:/[\w.-]+)*))",
    re.MULTILINE,
)
_WORD = re.compile(r"[\w.:-]+")
_RULE = re.compile(r"^([\w.-][\w. -]*?) *(?:[:?+]?=|:)(.*(?:\n[ \t].*)*)", re.MULTILINE)

Recipes = dict[str, str]  # The commands behind each name.


def scripts_run_by(commands: Iterable[str], read: Callable[[str], str]) -> set[str]:
    """Their paths, among other programs' names. `read` gives a file's text, or nothing if there is none."""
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
            return _rules(read("Makefile"))
        case "just":
            return _rules(read("justfile"))
        case "tox":
            return {"tox": read("tox.ini")}
        case "npm" | "pnpm" | "yarn" | "bun":
            return _package_scripts(read("package.json"))
    return {}


def _rules(text: str) -> Recipes:
    """Variables too, as a recipe may start its script through one."""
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
