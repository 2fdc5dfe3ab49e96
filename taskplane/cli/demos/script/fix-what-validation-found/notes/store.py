from pathlib import Path

from notes import SUFFIX


def save(folder, name, text):
    if Path(name).name != name:
        raise ValueError(f"{name} has a path in it")
    Path(folder, name + SUFFIX).write_text(text, encoding="utf-8")


def load_all(folder):
    return {file.stem: file.read_text(encoding="utf-8") for file in Path(folder).glob("*" + SUFFIX)}
