import pytest

from taskplane.util.files import read_text


@pytest.fixture
def read_back(tmp_path):
    """The text that Taskplane gets from a file with these bytes."""

    def read(content):
        (file := tmp_path / "file").write_bytes(content)
        return read_text(file)

    return read
