from pathlib import Path

from notes import SUFFIX


def save(folder, name, text):
    Path(folder, name + SUFFIX).write_text(text, encoding="utf-8")


def load_all(folder):
    return {file.stem: file.read_text(encoding="utf-8") for file in Path(folder).glob("*" + SUFFIX)}
