"""All that a user can set, by the names that `shown_by.toml` uses."""

import re
from enum import EnumType
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

from taskplane.cli.app import application
from taskplane.settings.inert import WORKSPACE_ONLY
from taskplane.settings.keys import dotted, known_keys
from taskplane.settings.schema import schema_at

REPOSITORY = Path(__file__).parents[2]
OTHERS_VARIABLES = ("CI", "CODEX_API_KEY", "NO_COLOR", "PI_CODING_AGENT_DIR", "RAY_AUTH_MODE", "TERM")


def commands():
    """By the words that call them."""

    def below(name, command):
        yield name, command
        for word, each in getattr(command, "commands", {}).items():
            yield from below(f"{name} {word}".strip(), each)

    return dict(below("", typer.main.get_command(application())))


def settings():
    for key, slot in known_keys().descendants():
        if slot.children:
            continue
        if slot.inert:
            yield from [dotted(key)] * (slot.inert.reason == WORKSPACE_ONLY)
        else:
            # A thinking level is passed on as it is.
            choices = () if key[-1] == "thinking" else schema_at(key).get("enum", ())
            yield from _each_choice(dotted(key), choices)


def flags():
    for name, command in commands().items():
        for flag in command.params:
            choices = _choices(flag.type_descriptor.annotation)
            for word in (flag.opts[0], *flag.secondary_opts):
                if word == "-C":
                    yield word
                elif word.startswith("-") or choices:
                    yield from _each_choice(f"{name} {word}".strip(), choices)


def variables():
    manual = "".join(page.read_text() for page in [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")])
    return {f"${name}" for name in (*re.findall(r"\bTASKPLANE_[A-Z_]*[A-Z]\b", manual), *OTHERS_VARIABLES)}


def _each_choice(name, choices):
    return [f"{name}={choice}" for choice in choices] or [name]


def _choices(annotation):
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    if isinstance(annotation, EnumType):
        return [member.value for member in annotation]
    return [choice for inner in get_args(annotation) for choice in _choices(inner)]
