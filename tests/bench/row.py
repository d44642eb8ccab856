"""What a row of the benchmark is: how to measure it, and which lines of a table it fills."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from .systems import System

Sample = dict[str, float]


@dataclass(frozen=True)
class Side:
    """One contender: a system, whether it syncs before it acknowledges, and the client."""

    system: str
    synced: bool
    client: str = ""  # Empty if the row has only one.

    def __str__(self) -> str:
        return f"{self.system} {'synced' if self.synced else 'unsynced'} {self.client}".strip()


# Whether Millrace and Kafka sync.
FORMS = {"synced": (True, True), "unsynced": (False, False), "defaults": (True, False)}
RATES = ("rec/s", "lines/s", "commits/s", "MB/s", "txn/s")


@dataclass(frozen=True)
class Line:
    label: str
    metric: str
    unit: str
    form: str = "defaults"
    target: float | None = None  # How many times better than Kafka.
    clients: tuple[str, str] = ("", "")
    cpu: str = "cpu_us"  # The metric that holds the broker's CPU for a record.
    limit: float | None = None  # In place of a target: the most that ours may be.

    @property
    def sides(self) -> tuple[Side, Side]:
        ours, theirs = FORMS[self.form]
        return Side("millrace", ours, self.clients[0]), Side("kafka", theirs, self.clients[1])


def in_forms(
    label: str, metric: str, unit: str, targets: Mapping[str, float | None], **rest
) -> list[Line]:
    return [Line(label, metric, unit, form, target, **rest) for form, target in targets.items()]


@dataclass(frozen=True)
class Row:
    """measure and prepare take a scale, which is 1 for a run of the full length."""

    name: str
    lines: list[Line]
    measure: Callable[[System, Side, float], Sample]
    # Holds what all runs on one system share.
    prepare: Callable[[System, float], AbstractContextManager] = lambda *_: nullcontext()
    discards_first: bool = True
    launches: bool = False  # Each run gets a broker of its own, not yet started.
    kind: type[System] = System

    @property
    def sides(self) -> list[Side]:
        """In the order to run them, which alternates the systems."""
        return list(dict.fromkeys(side for line in self.lines for side in line.sides))
