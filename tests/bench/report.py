"""Turns saved results into the Markdown of docs/performance.md."""

import math
import re
import statistics
from pathlib import Path

from . import chores, clients, cluster, compaction, groups, replay, transactions
from .row import RATES, Line, Row, Sample

TABLES = {
    "One broker under a replay load": replay.ROWS,
    "With real clients": clients.ROWS,
    "Size, waiting and chores": chores.ROWS,
    "Consumer groups": groups.ROWS,
    "Compaction": compaction.ROWS,
    "Transactions": transactions.ROWS,
    "Three brokers, three replicas": cluster.ROWS,
}
# A table's closing lines, which give the highest figure of all runs of some rows.
PEAKS = {
    "Size, waiting and chores": (chores.PEAKS, replay.ROWS),
    "Three brokers, three replicas": (cluster.PEAKS, cluster.LOADS),
}
COLUMNS = {
    "Row": ":--",
    "Form": ":--",
    "Millrace": "--:",
    "Kafka": "--:",
    "Ratio": "--:",
    "Broker CPU, µs a record": "--:",
    "Target": "--:",
    "Met": ":--",
}
MARKED = re.compile(r"(?s)(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)")
NONE = "–"
# The cells of each line, by its table's title, its label and its form.
Figures = dict[tuple[str, str, str], list[str]]


def number(value: float) -> str:
    """Three significant digits."""
    value = float(f"{value:.3g}")
    for size, suffix in ((1e6, "M"), (1e4, "k")):
        if value >= size:
            return f"{value / (1e6 if suffix == 'M' else 1e3):g}{suffix}"
    return f"{value:,.6f}".rstrip("0").rstrip(".")


def median(samples: list[Sample], metric: str) -> float | None:
    values = [sample[metric] for sample in samples if metric in sample]
    return statistics.median(values) if values else None


def spread(samples: list[Sample], line: Line) -> str:
    values = sorted(sample[line.metric] for sample in samples)
    if not values:
        return NONE
    unit = line.unit if line.unit.startswith("%") else f" {line.unit}".rstrip()
    extremes = f" ({number(values[0])} to {number(values[-1])})" if len(values) > 1 else ""
    return number(statistics.median(values)) + unit + extremes


def verdict(line: Line, ratio: float, ours: list[Sample], disk_mb_rate: float) -> str:
    if ratio >= line.target:
        return "yes"
    mb_rate = median(ours, "mb_rate") if line.metric in ("rate", "mb_rate") else None
    if mb_rate and line.sides[0].synced:
        needed = mb_rate * line.target / ratio
        if needed > disk_mb_rate and mb_rate >= 0.8 * disk_mb_rate:
            return "yes, at the disk's limit"
    return "**no**"


def cells(line: Line, ours: list[Sample], theirs: list[Sample], disk_mb_rate: float) -> list[str]:
    ratio_text = met = NONE
    if ours and theirs:
        mine, other = median(ours, line.metric), median(theirs, line.metric)
        over, under = (mine, other) if line.unit in RATES else (other, mine)
        ratio = over / under if under else math.inf
        ratio_text = f"{number(ratio)}×" if ratio < 1000 else "over 1,000×"
        if line.target:
            met = verdict(line, ratio, ours, disk_mb_rate)
    if ours and line.limit:
        met = "yes" if median(ours, line.metric) <= line.limit else "**no**"
    cpus = [median(samples, line.cpu) for samples in (ours, theirs)]
    cpu = " / ".join(number(us) if us else NONE for us in cpus) if any(cpus) else NONE
    target = f"{line.target:g}×" if line.target else NONE
    if line.limit:
        target = f"{line.limit:g} {line.unit}"
    figures = (spread(ours, line), spread(theirs, line))
    return [line.label, line.form, *figures, ratio_text, cpu, target, met]


def table(body: list[list[str]]) -> str:
    """Leaves out empty columns, and a label that repeats the one above."""
    labels = ["", *(row[0] for row in body)]
    body = [[row[0] if row[0] != labels[i] else "", *row[1:]] for i, row in enumerate(body)]
    kept = [i for i in range(len(COLUMNS)) if any(row[i] != NONE for row in body)]
    rows = [list(COLUMNS), list(COLUMNS.values()), *body]
    return "\n".join(f"| {' | '.join(row[i] for i in kept)} |" for row in rows)


def peak(saved: dict, rows: list[Row], metric: str, system: str) -> list[Sample]:
    peaks = [
        sample[metric]
        for row in rows
        for side, samples in saved.get(row.name, {}).items()
        if side.startswith(system)
        for sample in samples
        if metric in sample
    ]
    return [{metric: max(peaks)}] if peaks else []


def measured(results: dict, names: set[str], whole_only: bool = False) -> Figures:
    """The lines of these rows. With whole_only, none that lacks a system or one of its loads."""
    saved = results["rows"]

    def has(row: Row) -> bool:
        if row.name not in names or row.name not in saved:
            return False
        return not whole_only or all(str(side) in saved[row.name] for side in row.sides)

    figures, disk_mb_rate = {}, results["machine"]["disk_mb_rate"]
    for title, rows in TABLES.items():
        for row in filter(has, rows):
            for line in row.lines:
                samples = (saved[row.name].get(str(side), []) for side in line.sides)
                made = cells(line, *samples, disk_mb_rate / row.kind.replicas)
                figures[title, line.label, line.form] = made
        lines, loads = PEAKS.get(title, ([], []))
        for line in lines if (all if whole_only else any)(map(has, loads)) else ():
            peaks = (peak(saved, loads, line.metric, side.system) for side in line.sides)
            figures[title, line.label, line.form] = cells(line, *peaks, disk_mb_rate)
    return figures


def published(text: str) -> Figures:
    """Reads back what `markdown` wrote."""
    figures = {}
    for section in text.split("\n### ")[1:]:
        title, _, head, _, *body = section.strip().splitlines()
        label = ""
        for line in body:
            found = dict(zip(head[2:-2].split(" | "), line[2:-2].split(" | "), strict=True))
            label = found["Row"] = found["Row"] or label
            figures[title, label, found["Form"]] = [found.get(name, NONE) for name in COLUMNS]
    return figures


def lines_of(title: str) -> list[tuple[str, str, str]]:
    lines = [line for row in TABLES[title] for line in row.lines] + PEAKS.get(title, [[]])[0]
    return [(title, line.label, line.form) for line in lines]


def heading(machine: dict) -> str:
    text = (
        "Measured on {cores} cores ({cpu}) with {memory_gib:.0f} GiB of memory, Linux {linux} and "
        "{file_system}, which clients and\nbrokers share. The disk takes {disk_mb_rate:,.0f} MB/s "
        "of synced writes, and syncs one of 4 KiB in {disk_sync_ms:.2f} ms.".format(**machine)
    )
    return text + (f"\nKafka is {machine['kafka']}." if "kafka" in machine else "")


def markdown(head: str, figures: Figures) -> str:
    parts = [head]
    for title in TABLES:
        if body := [figures[key] for key in lines_of(title) if key in figures]:
            parts += [f"### {title}", table(body)]
    return "\n\n".join(parts) + "\n"


def rewrite(page: Path, results: dict, names: set[str]) -> None:
    """Replaces the lines of these rows. The page alone holds the figures of the others."""
    text = page.read_text()
    if not (marked := MARKED.search(text)):
        raise SystemExit(f"{page} lacks the comments that mark where the figures go")
    old, new = published(marked[0]), measured(results, names, whole_only=True)
    if not new:
        raise SystemExit(
            "None of these rows has results for both systems, so the page is as it was"
        )
    head = heading(results["machine"])
    if any(key in old and key not in new for title in TABLES for key in lines_of(title)):
        if not marked[0].startswith(head.partition(" with ")[0]):
            raise SystemExit(f"The other rows of {page} are from another processor; run every row")
        head = marked[0].partition("\n\n")[0]
    page.write_text(text[: marked.start()] + markdown(head, old | new) + text[marked.end() :])
