"""What commands share: the refusal of empty values, and the options that several of them take."""

import math
import re
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import click

from affectune.core.kinds import NUMBER, parse_scale, parse_span

Decorator = Callable[[Any], Any]
PATH = click.Path(path_type=Path, readable=False)
COUNT = click.IntRange(min=1)


class Command(click.Command):
    """A command that refuses empty values, so that an unset shell variable never widens an action."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:  # The shell is completing.
            return super().parse_args(ctx, args)
        try:
            given = self.make_parser(ctx).parse_args(list(args))[0]
        except click.UsageError as error:
            error.ctx = ctx
            raise
        flags = {flag for param in self.params for flag in param.opts if flag.startswith("--")}
        for param in self.params:
            name = param.opts[0] if isinstance(param, click.Option) else param.human_readable_name
            value = given.get(param.name or "")
            for word in value if isinstance(value, list | tuple) else [value]:
                # Unquoted, an unset variable leaves nothing at all, and the next flag takes its place.
                if isinstance(word, str) and (not word.strip() or word in flags):
                    raise click.UsageError(f"{name} is empty; give it a value, or leave it out", ctx)
        return super().parse_args(ctx, args)


class Actions(click.Group):
    """A command with actions, such as `people delete`."""

    command_class = Command


def together(*decorators: Decorator) -> Decorator:
    """Join options into one decorator, which declares them in this order."""
    return lambda function: reduce(lambda inner, decorate: decorate(inner), reversed(decorators), function)


def _rate(text: str) -> float:
    if not re.fullmatch(NUMBER, text) or not 0 < float(text) < math.inf:
        raise ValueError(f"{text!r} is no rate: give samples a second, such as 130")
    return float(text)


def force_option(what: str) -> Decorator:
    return click.option("--force", is_flag=True, help=f"replace {what} that exists")


def rated_sources(sources: Sequence[str], labels: Path | None) -> list[str]:
    """The sources, with the file of `--labels` as one more."""
    return [f"labels={labels}", *sources] if labels else list(sources)


sources_argument = click.argument(
    "sources", nargs=-1, required=True, type=click.Path(readable=False), metavar="SOURCE..."
)
labels_option = click.option(
    "--labels", type=PATH, metavar="FILE", help="ratings (default: the recording's labels.csv)"
)
file_options = together(
    click.option(
        "--rate", type=_rate, metavar="HZ", help="samples a second, for tables without a time column"
    ),
    click.option(
        "--time",
        multiple=True,
        metavar="COLUMN[:UNIT]",
        help="a table's time column, by name or number, such as Timestamp:ms",
    ),
    click.option(
        "--scale",
        type=parse_scale,
        metavar="LOW:HIGH",
        help="the ends of the rating scale, such as 1:9 or -3:3 (default for recordings: -1 to 1)",
    ),
)
_span_option = click.option(
    "--span", type=parse_span, metavar="TIME", help="how far each self-report looks back, such as 10min"
)
rated_file_options = together(file_options, _span_option)
jobs_option = click.option(
    "--jobs", type=COUNT, metavar="N", help="processes at once (default: one for each core)"
)
people_options = together(
    click.option("--person", multiple=True, metavar="NAME", help="a calibrated person; may be repeated"),
    click.option("--speakers", type=PATH, metavar="FILE", help="who spoke when: RTTM, or start,end,speaker"),
)
wearer_options = together(
    click.option("--any-voice", is_flag=True, help="read every speaker, not only the calibrated person"),
    click.option(
        "--rest",
        metavar="NAME",
        help="fix the body's baselines to this condition or marker, or to START:END in seconds",
    ),
)
by_name_option = click.option(
    "--tune-by-name", is_flag=True, help="in a study, tune each participant to the person of the same name"
)
device_option = click.option(
    "--device", metavar="PROFILE", help="a profile's name or file (default: this board's)"
)
model_options = together(
    click.option("--model", type=PATH, metavar="DIR", help="a model folder (default: the starter model)"),
    click.option(
        "--engine", type=click.Choice(["onnx", "tflite"]), help="default: the profile's, or else the other"
    ),
    device_option,
)
