"""The command line, the order of the runs, and the results file."""

import argparse
import json
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from pathlib import Path

from harness import BUILD, ROOT

from . import cluster, groups, machine, replay, report
from .row import Row, Sample
from .systems import System

ROWS = {row.name: row for rows in report.TABLES.values() for row in rows}
GROUPS = {
    "one-broker": [name for name, row in ROWS.items() if row.kind.replicas == 1],
    "cluster": [row.name for row in cluster.ROWS],
}
# For each kind of system, a pass that warms Kafka, and how long that may go on.
WARMING = {
    System: (replay.warming_pass, 1),
    groups.Coordinator: (groups.warming_pass, 1),
    cluster.Trio: (cluster.warming_pass, 2.5),
}
SYSTEMS = ("millrace", "kafka")
PAGE = ROOT / "docs/performance.md"
FREE_BYTES = 12e9
DISCARDED_SCALE = 0.3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description="Runs Millrace beside Apache Kafka and prints the tables of "
        "docs/performance.md. New results replace those of the same row and system in the "
        "results file, and the others stay.",
    )
    add = parser.add_argument
    add("--quick", action="store_true", help="one short run of each row, on a Kafka barely warm")
    add("--row", nargs="+", action="extend", choices=ROWS, metavar="NAME", help=", ".join(ROWS))
    add("--group", choices=GROUPS, help="the rows of one broker, or those of three")
    add("--only", choices=SYSTEMS, help="run one system")
    add("--runs", type=int, metavar="N", help="runs of each row (default: 3, or 1 with --quick)")
    add("--results", type=Path, metavar="FILE", help="default: build/bench/full.json or quick.json")
    add("--dir", type=Path, default=BUILD / "bench", help="where the brokers keep their data")
    add("--report", action="store_true", help="run nothing, and print the saved results")
    add("--write-docs", action="store_true", help="replace these rows in docs/performance.md")
    options = parser.parse_args()
    if options.quick and options.write_docs:
        parser.error("--write-docs takes the results of full runs only; leave --quick out")
    if options.runs is None:
        options.runs = 1 if options.quick else 3
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    options.results = (
        options.results or BUILD / f"bench/{'quick' if options.quick else 'full'}.json"
    )
    options.scale, options.warm_seconds = (0.2, 10) if options.quick else (1, 60)
    chosen = [*(options.row or ()), *GROUPS.get(options.group, ())] or ROWS
    options.rows = [row for row in ROWS.values() if row.name in chosen]
    return options


class Bench:
    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options = options
        self.work = work
        self.systems = [options.only] if options.only else SYSTEMS
        self.shared: dict[str, System] = {}

    def close(self) -> None:
        while self.shared:
            self.shared.popitem()[1].close()

    def start_shared(self, row: Row) -> None:
        if any(type(system) is not row.kind for system in self.shared.values()):
            self.close()
        for name in self.systems:
            if name not in self.shared:
                system = self.shared[name] = row.kind(name, self.work / name, shared=True)
                system.start()
                if name == "kafka":
                    one_pass, length = WARMING[row.kind]
                    replay.warm(system, one_pass, length * self.options.warm_seconds)

    @contextmanager
    def system_for(self, row: Row, name: str) -> Iterator[System]:
        if row.launches:
            with closing(System(name, self.work / name, shared=False)) as system:
                yield system
        else:
            yield self.shared[name]

    def run(self, row: Row) -> dict[str, list[Sample]]:
        if row.launches:
            self.close()
        else:
            self.start_shared(row)
        start = time.monotonic()
        scale = self.options.scale
        sides = [side for side in row.sides if side.system in self.systems]
        samples = {str(side): [] for side in sides}
        with ExitStack() as prepared:
            for system in self.shared.values():
                prepared.enter_context(row.prepare(system, scale))
            for run in range(0 if row.discards_first else 1, self.options.runs + 1):
                for side in sides:
                    with self.system_for(row, side.system) as system:
                        sample = row.measure(system, side, scale * (1 if run else DISCARDED_SCALE))
                    if run:
                        samples[str(side)].append(sample)
                        figures = (f"{key}={report.number(n)}" for key, n in sample.items())
                        print(f"{row.name}, {side}:", *figures, flush=True)
        print(f"{row.name} took {time.monotonic() - start:.0f} s", flush=True)
        return samples


def save(results: dict, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(results, indent=1) + "\n")
    partial.replace(path)


def measure(options: argparse.Namespace, results: dict) -> list[str]:
    """Returns the rows that failed. One that fails loses its old results, and the rest go on."""
    options.dir.mkdir(parents=True, exist_ok=True)
    if shutil.disk_usage(options.dir).free < FREE_BYTES * options.scale:
        needed = f"{FREE_BYTES * options.scale / 1e9:.0f} GB"
        raise SystemExit(f"{options.dir} has less than {needed} free; name another with --dir")
    failed = []
    with (
        tempfile.TemporaryDirectory(dir=options.dir.resolve()) as work,
        closing(Bench(options, Path(work))) as bench,
    ):
        results["machine"] |= machine.describe(bench.work, "kafka" in bench.systems)
        for row in options.rows:
            try:
                results["rows"][row.name] = results["rows"].get(row.name, {}) | bench.run(row)
            except Exception as error:
                print(f"{row.name} FAILED: {type(error).__name__}: {error}")
                for system in bench.shared.values():
                    print(f"The end of {system.name}'s log:\n{system.server.log()[-2000:]}")
                bench.close()
                results["rows"].pop(row.name, None)
                failed.append(row.name)
            save(results, options.results)
    return failed


def main() -> None:
    options = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results = {"quick": options.quick, "machine": {}, "rows": {}}
    if options.results.exists():
        results = json.loads(options.results.read_text())
    elif options.report:
        raise SystemExit(f"{options.results} does not exist; run without --report first")
    if results["quick"] != options.quick:
        raise SystemExit(f"{options.results} is for runs of the other length; name another file")

    with redirect_stdout(sys.stderr):
        failed = [] if options.report else measure(options, results)
    if options.quick:
        print("A quick run: sizes are a fifth of those named, and Kafka is not fully warm.\n")
    names = {row.name for row in options.rows}
    figures = report.measured(results, names)
    print(report.markdown(report.heading(results["machine"]), figures), end="")
    if failed:
        raise SystemExit(f"These rows failed: {' '.join(failed)}")
    if options.write_docs:
        report.rewrite(PAGE, results, names)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        raise SystemExit("Interrupted; the rows that finished are saved") from None
