"""Renders the agents' prompts, and the documents that Taskplane writes, from Jinja templates."""

import re
from collections.abc import Collection, Iterable
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from taskplane.agents.answer_format import answer_format
from taskplane.agents.roles import Role
from taskplane.core.crossrepo.spec import Contract
from taskplane.tasks.parse.markdown import code_span, demote_headings, fenced, one_line


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("taskplane.agents"),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(code=code_span, fenced=fenced, nested=demote_headings, one_line=one_line)
    return templates


def render_prompt(
    role: Role, template: str, unused_fields: Collection[str] = (), /, **variables: object
) -> str:
    schema = answer_format(role.answer, unused_fields) if role.answer else None
    return _templates().get_template(f"{template}.md.j2").render(variables, schema=schema)


def render_document(name: str, **variables: object) -> str:
    text = _templates().get_template(f"{name}.md.j2").render(variables)
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


def contract_files(contracts: Iterable[Contract]) -> dict[str, str]:
    """Return the text of the contracts' notes and fixtures, by file name."""
    files: dict[str, str] = {}
    for contract in contracts:
        files |= {contract.note: render_document("contract", contract=contract), **contract.files}
    return {name: f"{text.rstrip()}\n" for name, text in files.items()}
