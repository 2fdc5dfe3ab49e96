"""The profile for macOS. Only its text can be tested here."""

from pathlib import Path

import pytest

from taskplane.sandbox.policy import Policy
from taskplane.sandbox.seatbelt import launcher

pytestmark = pytest.mark.quick


def test_a_path_is_a_parameter_and_its_rule_follows_that_of_its_folder():
    lane = Path('/hidden/my "lane") (allow default')
    rules = {Path("/"): "read", lane.parent: "hidden", lane: "write"}

    _, _, profile, *parameters, _ = launcher(Policy(rules, Path("/temp"), keeps_processes=False))

    assert parameters == ["-DPATH0=/", "-DPATH1=/hidden", f"-DPATH2={lane}"] and "lane" not in profile
    hides = profile.index('(deny file-read-data file-write* (subpath (param "PATH1")))')
    assert hides < profile.index('(allow file-read-data file-write* (subpath (param "PATH2")))')
