"""What each role is told."""

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader("taskplane.agents"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


def render_prompt(role: str, **facts: object) -> str:
    return _TEMPLATES.get_template(f"{role}.md.j2").render(facts)
