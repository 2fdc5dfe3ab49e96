"""Ray ignores a setting or a label that it does not know. tests/hosts/real_ray runs the calls themselves."""

from importlib.util import find_spec
from pathlib import Path

import pytest

from taskplane.hosts.ray.connection import _SETTINGS
from taskplane.hosts.ray.driver import _NODE_LABEL

pytestmark = pytest.mark.quick


def test_ray_still_has_each_name_that_we_give_it():
    if not (spec := find_spec("ray")):
        pytest.skip("Ray is not installed")
    folder = Path(spec.origin).parent  # It is read and not imported, as this test has a network.
    files = [folder / "_raylet.so", *folder.glob("_private/*.py"), *folder.glob("_common/usage/*.py")]
    contents = [file.read_bytes() for file in files]

    for name in (*_SETTINGS, _NODE_LABEL):
        assert any(name.removeprefix("RAY_").encode() in each for each in contents), name
