"""Reading the answers to the interview from a file."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from taskplane.core.crossrepo.interview_answers import ChildCommands, InterviewAnswers
from taskplane.core.crossrepo.spec import child_name
from taskplane.settings.files.documents import DataDocument, DataLocation
from taskplane.settings.files.yaml_documents import parse_yaml
from taskplane.util.errors import Problem, UserError
from taskplane.util.files import read_text
from taskplane.util.model import Model
from taskplane.util.redaction import redacted
from taskplane.util.text import listed, match_name, normalize_name, suggestion

_MAX_LENGTH = 64_000
_BY_CHILD = ("commands", "order", "criteria", "branches")
_EXPECTED = {
    "string_type": "must be text; put it in quotes",
    "tuple_type": "must be text, or a list of texts",
    "dict_type": "must have a line for each child",
    "model_type": "must have `build:` or `test:` below it",
}


def read_answers_file(file: Path, repos: Collection[str]) -> InterviewAnswers:
    if len(text := read_text(file)) > _MAX_LENGTH:
        raise UserError(f"{file} has more than {_MAX_LENGTH:,} characters", hint="keep to the answers")
    reader = _Reader(parse_yaml(redacted(text), str(file)))
    data = reader.fields(reader.document.data, InterviewAnswers, ())
    if isinstance(commands := data.get("commands"), dict):
        data["commands"] = {
            child: reader.fields(own, ChildCommands, ("commands", child)) if isinstance(own, dict) else own
            for child, own in commands.items()
        }
    if isinstance(review := data.get("review"), str):
        data["review"] = normalize_name(review)
    seen = set()
    for place, name in _children_in(data):
        if (entry := (place[0], child_name(name))) in seen:
            reader.report(place, f"{name} is given twice")
        seen.add(entry)
        if (repo := child_name(name).partition(":")[0]) not in repos:
            reader.report(
                place, f"{repo} is not a repository; the repositories are {listed(list(repos), most=50)}"
            )
    try:
        answers = InterviewAnswers.model_validate(data)
    except ValidationError as error:
        for item in error.errors():
            message = _EXPECTED.get(item["type"], item["msg"].replace("Input should", "must"))
            keys = ".".join(part for part in item["loc"] if isinstance(part, str))
            reader.report(item["loc"], f"{keys} {message}")
    if reader.problems:
        raise UserError.of(reader.problems, hint=f"correct {file}")
    return answers


class _Reader:
    def __init__(self, document: DataDocument) -> None:
        self.document = document
        self.problems: list[Problem] = []
        self._lines = {_folded(place): line for place, line in document.lines.items()}

    def fields(self, written: Mapping[str, Any], model: type[Model], place: DataLocation) -> dict[str, Any]:
        """Return the values under the model's field names. A key without a value is left out."""
        found: dict[str, Any] = {}
        for key, value in written.items():
            if not (name := match_name(key, model.model_fields)):
                known = [item.alias or "" for item in model.model_fields.values()]
                guess = suggestion(key, known) or f"; there are {listed(known, most=20)}"
                self.report((*place, key), f"there is no key {key}{guess}")
            elif name in found:
                self.report((*place, key), f"{key} is given twice")
            elif value is not None:
                found[name] = value
        return found

    def report(self, place: DataLocation, message: str) -> None:
        lines = (self._lines.get(_folded(place[:end])) for end in range(len(place), 0, -1))
        self.problems.append(Problem(message, self.document.file, next(filter(None, lines), None)))


def _children_in(data: Mapping[str, Any]) -> Iterator[tuple[DataLocation, str]]:
    chosen = data.get("repositories")
    if isinstance(chosen, str):
        chosen = re.findall(r"[^,\n]+", chosen)
    for index, name in enumerate(chosen if isinstance(chosen, list) else ()):
        if isinstance(name, str):
            yield ("repositories", index), name
    for key in _BY_CHILD:
        if isinstance(data.get(key), dict):
            yield from (((key, name), name) for name in data[key])


def _folded(place: DataLocation) -> DataLocation:
    return tuple(normalize_name(part) if isinstance(part, str) else part for part in place)
