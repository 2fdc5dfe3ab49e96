"""The text of `--help`. Typer's own shows Python's types, such as `<bool>` after a plain flag."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup

Row = tuple[str, str]


class HelpCommand(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (param for param in self.params if isinstance(param, TyperArgument))
        return ["[OPTIONS]", *map(_argument_usage, arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters = self.get_params(ctx)
        arguments = [param for param in parameters if isinstance(param, TyperArgument)]
        _write(formatter, "Arguments", list(map(parameter_row, arguments)))
        _write(formatter, "Options", [parameter_row(param) for param in parameters if param not in arguments])


class HelpGroup(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        for heading, rows in self._sections():
            _write(formatter, heading, rows)
        _write(formatter, "Options", list(map(parameter_row, self.get_params(ctx))))

    def _sections(self) -> Iterator[tuple[str, list[Row]]]:
        commands: dict[str, Any] = dict(self.commands)
        for panel, names in groupby(commands, lambda name: commands[name].rich_help_panel):
            yield panel or "Commands", [(name, commands[name].help.partition("\n")[0]) for name in names]


def parameter_row(param: Any) -> Row:
    """Return how an argument or an option is typed, and what it means."""
    text = param.help or ""
    if param.default not in (None, False, "", ()) and "Default:" not in text:
        text += f" Default: {getattr(param.default, 'value', param.default)}."
    if isinstance(param, TyperArgument):
        return _argument_usage(param), text
    names = " / ".join(filter(None, [", ".join(sorted(param.opts, key=len)), *param.secondary_opts]))
    return names if param.is_flag else f"{names} {_value_name(param)}", text


def _argument_usage(param: Any) -> str:
    name = _value_name(param).strip("[]") + ("..." if param.nargs == -1 else "")
    return name if param.required else f"[{name}]"


def _value_name(param: Any) -> str:
    choices = (str(getattr(choice, "value", choice)) for choice in param.type_descriptor.choices or ())
    return "|".join(choices) or param.metavar or param.name.upper()


def _write(formatter: Any, heading: str, rows: list[Row]) -> None:
    if rows:
        with formatter.section(heading):
            formatter.write_dl(rows)
