"""The files in `.pi/agents/`, with which a project adds to a role's prompt or replaces it."""

import re
from pathlib import Path

from pydantic import ValidationError

from taskplane.errors import UserError
from taskplane.files import read_text
from taskplane.model import Model
from taskplane.settings.values import ModelName, Tools

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_SETTING = re.compile(r"^[ \t]*(model|tools|standalone)[ \t]*:(.*?)(?:[ \t]#.*)?$", re.I | re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)


class Guidance(Model):
    text: str = ""
    standalone: bool = False  # It replaces the built-in advice.
    model: ModelName = ""
    tools: Tools = ()


def read_guidance(root: Path, file: str) -> Guidance:
    places = (root / ".pi" / "agents" / file, root / "agents" / file)
    if not (path := next((place for place in places if place.is_file()), None)):
        return Guidance()
    text, settings = read_text(path), {}
    if front := _FRONT_MATTER.match(text):
        settings = {name.lower(): value.strip(" \t\"'[]") for name, value in _SETTING.findall(front[1])}
        text = text[front.end() :]
    try:
        given = {name: value for name, value in settings.items() if value}
        return Guidance.model_validate({**given, "text": _COMMENT.sub("", text).strip()})
    except ValidationError:
        raise UserError(
            f"{path}: standalone must be true or false; found {settings['standalone']}",
            hint="correct its front matter",
        ) from None
