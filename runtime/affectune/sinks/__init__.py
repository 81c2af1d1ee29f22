"""Outputs: where rows go. Each is a line in OUTPUTS, and a module with a `Sink`."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from affectune.core.errors import AffectuneError
from affectune.core.files import typed_path
from affectune.core.items import Estimate
from affectune.sinks.sink import Delivery, Queued, Sink

if TYPE_CHECKING:
    from affectune.stream.stream import Stream


class Output(NamedTuple):
    """One kind of output."""

    # As the help shows it.
    form: str
    # `module:name` within affectune, which is imported when it is used, and called with (target, delivery).
    opener: str
    # Likewise a function of the target, which refuses one that could never open, and opens nothing.
    checker: str = ""
    on_standard_output: bool = False


FILE = Output("FILE.csv, FILE.jsonl", "sinks.tables:FileSink")
PAGE = Output("web[:[HOST:]PORT]", "ui.page.server:open_page", "ui.page.server:parse_target")
TERMINAL = Output("terminal", "ui.terminal:TerminalView", on_standard_output=True)
DIARY = Output("diary", "sinks.diary:DiarySink")
MQTT = Output("mqtt[s]://HOST", "sinks.mqtt:MqttSink", "sinks.mqtt:read_target")
HOME_ASSISTANT = Output("homeassistant[s]://HOST", "sinks.homeassistant:HomeAssistantSink", MQTT.checker)
OUTPUTS = {
    "-": Output("- (CSV on standard output)", "sinks.tables:TableSink", on_standard_output=True),
    "jsonl": Output("jsonl (JSON lines there)", "sinks.tables:TableSink", on_standard_output=True),
    "terminal": TERMINAL,
    "web": PAGE,
    "diary": DIARY,
    "lsl": Output("lsl[:NAME]", "sinks.lsl:LslSink", "sinks.lsl:check"),
    "osc": Output("osc://HOST:PORT", "sinks.osc:OscSink", "sinks.osc:read_target"),
    **dict.fromkeys(["mqtt", "mqtts"], MQTT),
    **dict.fromkeys(["homeassistant", "homeassistants"], HOME_ASSISTANT),
}
# Those that rows of spoken turns cannot feed.
STEADY = (TERMINAL, PAGE, DIARY, HOME_ASSISTANT)
TARGETS = ", ".join(dict.fromkeys(output.form for output in (FILE, *OUTPUTS.values())))


class Sinks(list[Sink]):
    """A run's open outputs."""

    def write(self, rows: Sequence[Estimate]) -> None:
        for sink in self if rows else ():
            sink.write(rows)


def output_of(target: str) -> Output:
    """The kind of output that a value of `--out` names."""
    output = OUTPUTS.get(target.partition(":")[0].lower(), FILE)
    # These take no address, so `jsonl:a.csv` is a file's name.
    return FILE if (output.on_standard_output or output is DIARY) and target not in OUTPUTS else output


def is_interactive(target: str) -> bool:
    """Whether someone watches this output, so that files must play at their own speed."""
    return output_of(target) is PAGE


def takes_commands(target: str) -> bool:
    """Whether commands can come back through this output."""
    return output_of(target) in (MQTT, HOME_ASSISTANT)


def file_of(target: str) -> Path | None:
    """The file that a target writes, if it is one."""
    if output_of(target) is not FILE:
        return None
    path = typed_path(target)
    is_pipe = path.is_fifo() or path.is_char_device()
    if "://" in target or not (path.suffix.lower() in (".csv", ".jsonl") or is_pipe):
        shown = target.rpartition("@")[2]  # Never repeat a password.
        raise AffectuneError(f"cannot tell what kind of output {shown!r} is; use {TARGETS}")
    return path


@contextmanager
def open_sinks(targets: Sequence[str], stream: "Stream", live: bool = False, **more: Any) -> Iterator[Sinks]:
    """Open every target; with none, the live view on a terminal and otherwise CSV on standard output.

    No file is touched before the first row. The other arguments are the fields of `Delivery`.
    """
    usual = "terminal" if sys.stdout.isatty() and not stream.turns else "-"
    targets = list(dict.fromkeys(targets or [usual]))
    check_targets(targets)
    if stream.turns and (steady := [target for target in targets if output_of(target) in STEADY]):
        raise AffectuneError(f"--out {steady[0]} needs a row every half second; leave out that or --turns")
    delivery, sinks = Delivery(stream, live, **more), Sinks()
    with ExitStack() as stack:
        for target in targets:
            output = output_of(target)
            sink = resolve_name(f"affectune.{output.opener}")(target, delivery)
            # These wait for their receiver, which a live reading must never do.
            if live and (output is FILE or output.on_standard_output):
                sink = Queued(sink, target if output is FILE else "standard output")
            sinks.append(sink)
            stack.callback(sink.close)
        yield sinks
        for sink in sinks:
            sink.write([])  # A run that gave no row still leaves its header.


def check_targets(targets: Sequence[str]) -> None:
    """Refuse every mistake in the targets that can be found without opening them."""
    for target in targets:
        form, _, checker, _ = output = output_of(target)
        if target.endswith(":") and output is not FILE:
            raise AffectuneError(f"the output {target} has nothing after its colon; write it as {form}")
        if checker:
            resolve_name(f"affectune.{checker}")(target)
    if len(sharing := [target for target in targets if output_of(target).on_standard_output]) > 1:
        raise AffectuneError(f"{' and '.join(sharing)} both need standard output; keep one of them")
    files = [os.path.realpath(path) for path in map(file_of, targets) if path]
    if len(set(files)) < len(files):
        raise AffectuneError("two outputs name the same file; keep one of them")
