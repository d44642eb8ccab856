"""Each system with its own client, and the same stock clients on both."""

import base64
import json
import random
import re
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import CLI, KAFKA_OWN_FLAGS, kafka_tool, run

from .replay import BATCHED, filled_topic, with_rates
from .row import Line, Row, Sample, Side, in_forms
from .systems import System

PARTITIONS = 6
# What Kafka's scripts give its tools.
TOOL_FLAGS = ("-Xmx512M", *(flag for flag in KAFKA_OWN_FLAGS if not flag.startswith("-Xm")))
# Kafka's producer takes its values from a file of this many, so that making them is not timed.
PAYLOADS = 20_000
OWN = ("millrace", "java")


def random_lines(path: Path, count: int, size: int) -> None:
    with path.open("wb") as file:
        for _ in range(count):
            file.write(base64.b64encode(random.randbytes(size))[:size] + b"\n")


def java_tool(system: System, name: str, *arguments: object) -> str:
    command = (*kafka_tool(name, TOOL_FLAGS), "--bootstrap-server", system.server.address)
    return run(*command, *arguments, text=True, timeout=600).stdout


def millrace(system: System, *arguments: object) -> list[str]:
    protocol = ("-X", "protocol=kafka") if system.name == "kafka" else ()
    return [str(word) for word in (CLI, *arguments, "-b", system.server.address, *protocol)]


def kcat(system: System, *arguments: object) -> list[str]:
    where = ("-b", system.server.address, "-t", system.topic)
    return [str(word) for word in ("kcat", "-q", *where, *arguments)]


def millrace_perf(system: System, command: str, records: int, *arguments: object) -> Sample:
    words = millrace(system, "perf", command, system.topic, "--records", records, *arguments)
    result = json.loads(run(*words, "--json", timeout=600).stdout)
    return {"records": result["records"], "seconds": result["seconds"]}


def payload_file(system: System) -> Path:
    return system.server.home / "payloads"


def java_produce(system: System, records: int, codec: str) -> Sample:
    """The rate leaves out a first fifth of the records, during which the JVM warms up."""
    output = java_tool(
        system,
        "ProducerPerformance",
        *("--topic", system.topic, "--num-records", records, "--warmup-records", records // 5),
        *("--throughput", -1, "--payload-file", payload_file(system)),
        *("--command-property", f"compression.type={codec}"),
    )
    rate = float(re.findall(r"steady state records sent, ([\d.]+) records/sec", output)[-1])
    return {"records": records, "seconds": records / rate}


def java_consume(system: System, records: int) -> Sample:
    output = java_tool(
        system, "ConsumerPerformance", "--topic", system.topic, "--num-records", records
    )
    names, values = (line.split(", ") for line in output.splitlines()[-2:])
    result = dict(zip(names, values, strict=True))
    return {
        "records": int(result["data.consumed.in.nMsg"]),
        "seconds": int(result["fetch.time.ms"]) / 1000,
    }


def produce_row(name: str, lines: list[Line], count: int, size: int, codec: str = "none") -> Row:
    payload = ("--size", size, "--payload", "random" if codec == "none" else "json")

    @contextmanager
    def prepare(system: System, _scale: float) -> Iterator[None]:
        if codec == "none":
            random_lines(payload_file(system), PAYLOADS, size)
        else:  # Kafka's producer must compress the very events that ours does.
            with system.new_topic(1, synced=False), payload_file(system).open("wb") as file:
                first = system.end()
                millrace_perf(system, "produce", PAYLOADS, *payload)
                run(*kcat(system, "-C", "-p", 0, "-o", first, "-c", PAYLOADS), stdout=file)
        yield

    def measure(system: System, side: Side, scale: float) -> Sample:
        records = round(count * scale)
        if side.system == "kafka" and side.synced:
            records //= 20  # It would take minutes.

        def produce() -> Sample:
            if side.client == "java":
                return java_produce(system, records, codec)
            options = (*payload, "-X", f"compression.type={codec}")
            return millrace_perf(system, "produce", records, *options)

        with system.new_topic(PARTITIONS, side.synced):
            sample = with_rates(system.write(produce), size)
            return sample | {"stored_per_record": system.stored_bytes() / records}

    return Row(name, lines, measure, prepare, discards_first=False)


def consume(system: System, side: Side, _scale: float) -> Sample:
    def read(records: int) -> Sample:
        if side.client == "java":
            return java_consume(system, records)
        return millrace_perf(system, "consume", records)

    return with_rates(system.read(read), BATCHED.size)


@contextmanager
def lines_file(system: System, scale: float) -> Iterator[None]:
    random_lines(payload_file(system), round(3e6 * scale), 100)
    yield
    payload_file(system).unlink()


def timed(*command: object, **options: object) -> tuple[float, bytes]:
    start = time.monotonic()
    output = run(*command, **options).stdout
    return time.monotonic() - start, output


def lines_in_and_out(system: System, side: Side, _scale: float) -> Sample:
    path = payload_file(system)
    ours = side.client == "millrace"

    def produce() -> Sample:
        command = millrace(system, "produce", system.topic) if ours else kcat(system, "-P")
        with path.open("rb") as file:
            seconds, _ = timed(*command, stdin=file)
        return {"records": path.stat().st_size // 101, "seconds": seconds}

    def read(records: int) -> Sample:
        command = (
            millrace(system, "consume", system.topic, "--from-beginning", "--max-messages", records)
            if ours
            else kcat(system, "-C", "-o", "beginning", "-c", records)
        )
        seconds, size = timed("bash", "-o", "pipefail", "-c", f"{shlex.join(command)} | wc -c")
        return {"records": int(size) / 101, "seconds": seconds}

    with system.new_topic(PARTITIONS, side.synced):
        written = with_rates(system.write(produce), 100)
        back = with_rates(system.read(read), 100)
    return written | {"back_rate": back["rate"], "back_cpu_us": back["cpu_us"]}


def list_topics(system: System, side: Side, _scale: float) -> Sample:
    start = time.monotonic()
    if side.client == "java":
        output = java_tool(system, "TopicCommand", "--list")
    else:
        output = run(*millrace(system, "topics", "list"), text=True).stdout
    elapsed_ms = (time.monotonic() - start) * 1000
    if system.topic not in output:
        raise RuntimeError(f"{system.topic} is not among the topics listed: {output}")
    return {"ms": elapsed_ms}


def own(label: str, target: float, metric: str = "rate", unit: str = "rec/s") -> list[Line]:
    return [Line(label, metric, unit, target=target, clients=OWN)]


def piped(label: str, client: str, target: float) -> list[Line]:
    both = {"unit": "lines/s", "target": target, "clients": (client, "kcat")}
    return [
        Line(f"{label}: lines from a file", "rate", **both),
        Line(f"{label}: lines to a pipe", "back_rate", cpu="back_cpu_us", **both),
    ]


SMALL_TARGETS = {"synced": None, "unsynced": 3, "defaults": 2}
ROWS = [
    produce_row(
        "produce",
        in_forms("Produce 100 B", "rate", "rec/s", SMALL_TARGETS, clients=OWN),
        30_000_000,
        100,
    ),
    produce_row("produce-1k", own("Produce 1 KiB", 2, "mb_rate", "MB/s"), 3_000_000, 1024),
    produce_row("produce-lz4", own("Produce 100 B of JSON, lz4", 1.5), 8_000_000, 100, "lz4"),
    produce_row("produce-zstd", own("Produce 100 B of JSON, zstd", 1.5), 6_000_000, 100, "zstd"),
    Row(
        "consume",
        own("Consume 100 B", 2),
        consume,
        prepare=lambda system, scale: filled_topic(system, BATCHED, 3e9 * scale),
        discards_first=False,
    ),
    Row(
        "lines",
        piped("Our CLI against kcat", "millrace", 1.5) + piped("kcat on both", "kcat", 1),
        lines_in_and_out,
        prepare=lines_file,
        discards_first=False,
    ),
    Row(
        "list",
        own("List topics from a shell", 20, "ms", "ms"),
        list_topics,
        prepare=lambda system, _: system.new_topic(PARTITIONS, synced=False),
    ),
    produce_row(
        "java",
        [Line("Java producer on both, 100 B", "rate", "rec/s", target=1, clients=("java", "java"))],
        8_000_000,
        100,
    ),
]
