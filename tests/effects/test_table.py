"""`shown_by.toml` names a test for all that a user can set, and nothing that is gone."""

import re
import tomllib
from pathlib import Path

from effects.inventory import flags, settings, variables

TESTS = Path(__file__).parents[1]
TABLE = tomllib.loads(Path(__file__).with_name("shown_by.toml").read_text())


def expanded(entry):
    if not (braces := re.search(r"\{(.*?)}", entry)):
        return [entry]
    spelt_out = (entry.replace(braces[0], choice, 1) for choice in braces[1].split(","))
    return [name for each in spelt_out for name in expanded(each)]


def test_every_setting_flag_and_variable_has_a_test_of_its_effect():
    entries = (entry for tests in TABLE.values() for each in tests.values() for entry in each)
    shown = {name for entry in entries for name in expanded(entry)}
    in_use = {*settings(), *flags(), *variables()}

    assert sorted(in_use - shown) == [], "write a test of its effect, and name it in shown_by.toml"
    assert sorted(shown - in_use) == [], "it is gone, so take it out of shown_by.toml"


def test_every_test_that_the_table_names_exists():
    sources = {file: (TESTS / file).read_text() if (TESTS / file).exists() else "" for file in TABLE}
    named = ((file, test) for file, tests in TABLE.items() for test in tests)

    assert [f"{file}::{test}" for file, test in named if f"def {test}(" not in sources[file]] == []
