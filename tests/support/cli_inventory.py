"""Every command and flag, as `orch`, `orch --detach` and `orch --schedule=waves`."""

from enum import EnumType
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

from taskplane.cli.app import application

REPOSITORY = Path(__file__).parents[2]


def commands():
    """By the words that call them."""

    def below(name, command):
        yield name, command
        for word, each in getattr(command, "commands", {}).items():
            yield from below(f"{name} {word}".strip(), each)

    return dict(below("", typer.main.get_command(application())))


def flags():
    for name, command in commands().items():
        for flag in command.params:
            choices = _choices(flag.type_descriptor.annotation)
            for word in (flag.opts[0], *flag.secondary_opts):
                typed = f"{name} {word}".strip()
                yield from [f"{typed}={choice}" for choice in choices] or [typed]


def _choices(annotation):
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    if isinstance(annotation, EnumType):
        return [member.value for member in annotation]
    return [choice for inner in get_args(annotation) for choice in _choices(inner)]
