from pathlib import Path

import pytest

from taskplane.util import redaction


def test_a_secret_learned_while_the_pattern_is_compiled_is_redacted(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    (file := tmp_path / ".env").write_text("API_TOKEN=correct-horse-battery\n")
    filterfalse = redaction.filterfalse

    def learn_meanwhile(*arguments):
        redaction.learn_secrets([file])  # As another thread would, after the known secrets were read.
        return filterfalse(*arguments)

    monkeypatch.setattr(redaction, "_env_file_secrets", set())
    monkeypatch.setattr(redaction, "filterfalse", learn_meanwhile)
    redaction._secrets.cache_clear()
    redaction.redacted("")
    assert redaction.redacted("it is correct-horse-battery") == "it is [redacted]"
