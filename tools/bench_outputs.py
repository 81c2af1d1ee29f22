"""What each live output costs: python tools/bench_outputs.py TARGET...

For `web` it opens one viewer in another process, and also times a correction by a calibrated person.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Sequence
from contextlib import closing

from affectune.core.items import ROW_SECONDS, Estimate
from affectune.sinks import open_sinks
from affectune.sources.sim import Wearer
from affectune.stream.stream import Stream
from affectune.ui import terminal
from affectune.ui.page.server import Server
from affectune.ui.page.state import Page

VIEWER = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1]).read()"


def measure(target: str, write: Callable[[Sequence[Estimate]], None], rows: list[Estimate]) -> str:
    start = time.process_time()
    for row in rows:
        write([row])
        time.sleep(0.02)  # Long enough for every thread to go back to sleep, as between live rows.
    spent = (time.process_time() - start) / len(rows)
    return f"{target}: {1e3 * spent:.2f} ms of CPU a row, {spent / ROW_SECONDS:.2%} of a core"


def correct(server: Server, row: Estimate) -> float:
    server.write([row])
    with closing(server.page.updates()) as updates:
        shown = next(updates)
    press = {"action": "correct", "run": shown["run"], "time": shown["time"], "valence": 0.5, "arousal": -0.5}
    request = urllib.request.Request(
        server.links[0].replace("/?", "/act?"),
        json.dumps(press).encode(),
        {"Content-Type": "application/json"},
    )
    start = time.perf_counter()
    urllib.request.urlopen(request).read()
    return time.perf_counter() - start


def main(targets: list[str]) -> None:
    terminal.FRAME_SECONDS = 0
    results = []
    with Stream() as stream:
        calibration = stream.calibrate("simulated", features_only=True)
        list(stream.play(Wearer().items(120)))
        calibration.finish(Wearer().labels(120))
    with Stream("simulated") as stream:
        rows = [row for batch in stream.play(Wearer(start=120).items(150)) for row in batch]
        for target in targets:
            if target != "web":
                with open_sinks([target], stream, live=True) as sinks:
                    results.append(measure(target, sinks.write, rows))
                continue
            with Server("web:0", Page(stream)) as server:
                results.append(measure("web, no viewer", server.write, rows[:100]))
                viewer = subprocess.Popen(
                    [sys.executable, "-c", VIEWER, server.links[0].replace("/?", "/events?")]
                )
                time.sleep(1)
                results.append(measure(target, server.write, rows[100:]))
                waits = [1e3 * correct(server, rows[-1]) for _ in range(10)]
                results.append(
                    f"correction: median {statistics.median(waits):.0f} ms, longest {max(waits):.0f} ms"
                )
            viewer.wait()
    print(*results, sep="\n", file=sys.stderr)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["AFFECTUNE_HOME"] = home
        main(sys.argv[1:])
