"""A command whose `--help` lists its flags under headings."""

from collections.abc import Mapping, Sequence
from typing import Any

import click


class SectionedCommand(click.Command):
    def __init__(self, *arguments: Any, sections: Mapping[str, Sequence[str]], **settings: Any) -> None:
        """`sections` has the flags under each heading, in order. The last also takes any that none names."""
        super().__init__(*arguments, **settings)
        self._sections = sections

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = (each for each in self.get_params(ctx) if isinstance(each, click.Option))
        left = {option.opts[-1]: line for option in options if (line := option.get_help_record(ctx))}
        sections = {heading: [left.pop(flag) for flag in flags] for heading, flags in self._sections.items()}
        sections[list(sections)[-1]] += left.values()
        for heading, lines in sections.items():
            with formatter.section(heading):
                formatter.write_dl(lines)
