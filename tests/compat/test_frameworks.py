"""Kafka Streams, Connect and MirrorMaker 2, while processes die."""

import collections
import json
import random
import time
import urllib.error
import urllib.request

import programs
import pytest
import records
from harness import Kafka, wait_for
from harness.process import write_properties
from programs import Worker
from records import PATIENCE_S, Reader

pytestmark = pytest.mark.slow


def launched(cleanup, worker):
    cleanup.callback(worker.kill)
    worker.launch()
    return worker


def crash(address, server):
    """Kills it and launches it again. A broker is given time to come into sync."""
    server.kill()
    server.launch()
    if not isinstance(server, Worker):
        server.wait_ready()
        records.wait_in_sync(address)


def test_streams_counts_and_joins_exactly_once(site, address, topic, tmp_path, cleanup):
    def feed(count):
        lines = [" ".join(dice.choices(vocabulary, k=5)) for _ in range(count)]
        words.update(word for line in lines for word in line.split())
        records.write(address, f"{topic}-lines", [(None, line) for line in lines])
        for side, all_so_far in sides.items():
            first = len(all_so_far)
            all_so_far += [
                (f"key{dice.randrange(40)}", f"{side}{n}", start_ms + 20 * n + dice.randrange(500))
                for n in range(first, first + count)
            ]
            records.write(address, f"{topic}-{side}", all_so_far[first:])

    dice, vocabulary = random.Random(1), [f"word{n}" for n in range(50)]
    words, sides = collections.Counter(), {"left": [], "right": []}
    start_ms = int(time.time() - 600) * 1000
    for name in ("lines", "counts", "left", "right", "joined"):
        records.create(address, f"{topic}-{name}")
    homes = [tmp_path / f"worker-{n}" for n in (1, 2)]
    workers = [
        launched(cleanup, Worker(home, *programs.streams_worker(), address, topic, home / "state"))
        for home in homes
    ]
    written = cleanup.enter_context(Reader(address, f"{topic}-counts", "read_uncommitted"))
    counts = cleanup.enter_context(Reader(address, f"{topic}-counts"))
    for victim in (workers[0], site.brokers[0], workers[1], site.brokers[1], site.brokers[2]):
        before = len(written.poll())
        feed(500)
        written.until(before + 1)  # A transaction is now likely to be open.
        crash(address, victim)
        counts.until(words.total())

    seen = collections.defaultdict(list)
    for record in counts.records:
        seen[record.key].append(int(record.value))
    assert seen == {word: list(range(1, count + 1)) for word, count in words.items()}
    pairs = [
        f"{left}+{right}"
        for key, left, at in sides["left"]
        for other, right, then in sides["right"]
        if key == other and abs(at - then) <= 1000
    ]
    joined = cleanup.enter_context(Reader(address, f"{topic}-joined"))
    joined.until(len(pairs))
    for side in sides:  # Nothing more is on its way.
        wait_for(
            lambda side=side: sum(records.committed(address, topic, f"{topic}-{side}")) == 2500,
            f"the offsets of {side}",
            PATIENCE_S,
        )
    assert sorted(record.value for record in joined.poll()) == sorted(pairs)


def rest(worker, path, body=None):
    """None while the workers are starting or rebalancing."""
    data, headers = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
    request = urllib.request.Request(f"http://{worker.address}{path}", data, headers)
    request.method = "PUT" if body else "GET"
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            request, timeout=120
        ) as reply:
            return json.load(reply)
    except (urllib.error.URLError, ConnectionError):
        return None


def connect_worker(home, address, name):
    main = programs.connect("org.apache.kafka.connect.cli.ConnectDistributed")
    worker = Worker(home, *main, home / "worker.properties")
    text = "org.apache.kafka.connect.storage.StringConverter"
    settings = {
        "bootstrap.servers": address,
        "group.id": name,
        "listeners": f"http://{worker.address}",
    }
    settings |= {
        f"{kind}.storage.topic": f"{name}-{kind}" for kind in ("config", "offset", "status")
    }
    settings |= {"key.converter": text, "value.converter": text, "plugin.discovery": "service_load"}
    settings |= {"exactly.once.source.support": "enabled", "offset.flush.interval.ms": 200}
    settings |= {"scheduled.rebalance.max.delay.ms": 0, "consumer.session.timeout.ms": 10000}
    write_properties(home / "worker.properties", settings)
    return worker


def test_connect_moves_a_task_off_a_dead_worker(site, address, topic, tmp_path, cleanup):
    def append(first):
        lines.extend(f"line {n}" for n in range(first, first + 1000))
        with source.open("a") as file:
            file.writelines(f"{line}\n" for line in lines[first:])
        assert [record.value for record in stored.until(len(lines))] == lines
        wait_for(lambda: set(sink.read_text().splitlines()) >= set(lines), "the sink", PATIENCE_S)

    source, sink, lines = tmp_path / "source.txt", tmp_path / "sink.txt", []
    sink.touch()
    records.create(address, topic, 1)
    homes = [tmp_path / f"worker-{n}" for n in (1, 2)]
    workers = [
        launched(cleanup, connect_worker(home, address, f"{topic}-connect")) for home in homes
    ]
    for worker in workers:
        wait_for(lambda worker=worker: rest(worker, "/health"), "Connect to start", PATIENCE_S)
    connectors = {
        "source": {"connector.class": "FileStreamSource", "file": str(source), "topic": topic},
        "sink": {"connector.class": "FileStreamSink", "file": str(sink), "topics": topic},
    }
    for name, config in connectors.items():
        path = f"/connectors/{name}/config"
        wait_for(lambda p=path, c=config: rest(workers[0], p, c), f"the {name}", PATIENCE_S)
    stored = cleanup.enter_context(Reader(address, topic))
    append(0)
    crash(address, site.brokers[0])
    append(1000)
    (task,) = wait_for(lambda: rest(workers[0], "/connectors/source/status"), "a status")["tasks"]
    next(worker for worker in workers if worker.address == task["worker_id"]).kill()
    append(2000)


def test_mirror_maker_copies_from_real_kafka(address, topic, tmp_path, cleanup):
    def placed(found):
        return sorted(found, key=lambda record: record.partition)  # Keeps each one's order.

    old = cleanup.enter_context(
        Kafka(tmp_path / "old", {"offsets.topic.num.partitions": 1})
    ).address
    configs = {"cleanup.policy": "compact", "min.compaction.lag.ms": "86400000"}
    records.create(old, topic, 3, configs, replicas=1)
    records.write(old, topic, [(f"key{n}", f"value{n}") for n in range(3000)])
    originals = records.read(old, topic, 3000)
    ends = [sum(record.partition == n for record in originals) for n in range(3)]
    records.commit(old, topic, topic, ends)
    settings = {
        "clusters": "old,new",
        "old.bootstrap.servers": old,
        "new.bootstrap.servers": address,
    }
    settings |= {"old->new.enabled": "true", "topics": topic, "groups": topic}
    settings |= {"replication.factor": 3, "offset-syncs.topic.replication.factor": 1}
    settings |= {"emit.heartbeats.enabled": "false", "old->new.emit.heartbeats.enabled": "true"}
    settings |= {"sync.group.offsets.enabled": "true", "offset.lag.max": 0}
    settings |= {"plugin.discovery": "service_load", "old.plugin.discovery": "service_load"}
    settings |= {"new.plugin.discovery": "service_load"}
    for job in ("refresh.groups", "sync.group.offsets", "emit.checkpoints", "sync.topic.configs"):
        settings[f"{job}.interval.seconds"] = 1
    write_properties(tmp_path / "mirror.properties", settings)
    main = programs.connect("org.apache.kafka.connect.mirror.MirrorMaker")
    launched(cleanup, Worker(tmp_path / "mirror", *main, tmp_path / "mirror.properties"))

    copy = f"old.{topic}"
    assert placed(records.read(address, copy, 3000)) == placed(originals)
    assert {key: records.setting(address, copy, key) for key in configs} == configs
    wait_for(
        lambda: records.committed(address, topic, copy) == ends, "the group's offsets", PATIENCE_S
    )
    records.read(address, "heartbeats", 1)
