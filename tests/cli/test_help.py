import re

import pytest
from support.cli_inventory import commands
from typer.testing import CliRunner

from taskplane.cli.app import application

pytestmark = pytest.mark.quick


def help_of(name):
    done = CliRunner().invoke(application(), [*name.split(), "--help"])
    assert done.exit_code == 0, done.output
    return done.output


def test_no_help_shows_a_python_type():
    assert [name for name in commands() if re.search(r"<[a-z]+[]>[|]", help_of(name))] == []
    assert re.search(r"--detach +Return", text := help_of("orch")) and "--schedule eager|waves" in text


def test_the_first_screen_has_the_five_main_commands():
    screen = "\n".join(help_of("").splitlines()[:24])

    assert re.findall(r"^ +taskplane (\S+)", screen, re.MULTILINE) == [
        "init",
        "new",
        "orch",
        "report",
        "orch-integrate",
    ]
