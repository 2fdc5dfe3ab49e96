"""What each role is told."""

import json
import re
from collections.abc import Iterable
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from taskplane.agents.roles import Role
from taskplane.core.projects.crossrepo_spec import Contract
from taskplane.tasks.parse.markdown import code_span, fenced, nested, one_line


@cache
def _templates() -> "Environment":

    templates = Environment(
        loader=PackageLoader("taskplane.agents"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {"code": code_span, "fenced": fenced, "nested": nested, "one_line": one_line}
    return templates


def render_prompt(role: Role, template: str, /, **facts: object) -> str:
    schema = _answer_schema(role)
    return _templates().get_template(f"{template}.md.j2").render(facts, schema=schema)


def render_document(name: str, **facts: object) -> str:
    return re.sub(r"\n{3,}", "\n\n", _templates().get_template(f"{name}.md.j2").render(facts)).strip() + "\n"


def contract_files(contracts: Iterable[Contract]) -> dict[str, str]:
    """The text of their notes and fixtures, by name."""
    return {
        name: f"{text.rstrip()}\n"
        for each in contracts
        for name, text in {each.note: render_document("contract", contract=each), **each.files}.items()
    }


@cache
def _answer_schema(role: Role) -> str:
    return json.dumps(role.answer.model_json_schema() if role.answer else None)
