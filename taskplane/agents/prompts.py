"""What each role is told."""

import json
import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from taskplane.agents.roles import Role
from taskplane.packets.markdown import fenced, nested

_TEMPLATES = Environment(
    loader=PackageLoader("taskplane.agents"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {"fenced": fenced, "nested": nested}


def render_prompt(role: Role, template: str, /, **facts: object) -> str:
    schema = _answer_schema(role)
    return _TEMPLATES.get_template(f"{template}.md.j2").render(facts, schema=schema)


def render_document(name: str, **facts: object) -> str:
    return re.sub(r"\n{3,}", "\n\n", _TEMPLATES.get_template(f"{name}.md.j2").render(facts)).strip() + "\n"


@cache
def _answer_schema(role: Role) -> str:
    return json.dumps(role.answer.model_json_schema() if role.answer else None)
