"""Each client plays the same round, with its own admin client, producer and consumer.

It creates a topic of three partitions with a retention of a day, and writes 300 records. It aborts
a transaction of 10 more, and commits another. A group then reads all that is committed, and commits
its offsets. The client reports what was read, the sum of those offsets, and the retention.
"""

import json
import sys

import programs
import pytest
import records
from harness import java_program, run
from programs import HERE

PLAIN = [f"plain-{n}" for n in range(300)]
COMMITTED = [f"committed-{n}" for n in range(10)]
CONFLUENT, KAFKA_PYTHON = HERE / "python/confluent_round.py", HERE / "python/kafka_python_round.py"


def play(address, topic, command, *more):
    bootstrap = address.partition(",")[0]  # It must find the others.
    report = json.loads(run(*command, bootstrap, topic, *more, timeout=300).stdout)
    assert sorted(report["read"]) == sorted(PLAIN + COMMITTED)
    assert report["retention"] == "86400000"
    # Clients differ in whether their offsets pass the last markers.
    assert 310 <= report["committed"] <= 326
    assert sum(records.committed(address, topic, topic)) >= report["committed"]
    stored = records.read(address, topic, 310)
    assert sorted(record.value for record in stored) == sorted(PLAIN + COMMITTED)


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_java(address, topic, protocol):
    play(address, topic, java_program(HERE / "java/Round.java"), protocol)


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_newest_confluent_kafka(address, topic, protocol):
    play(address, topic, [*programs.newest_python(), CONFLUENT], f"group.protocol={protocol}")


def test_newest_kafka_python(address, topic):
    play(address, topic, [*programs.newest_python(), KAFKA_PYTHON])


@pytest.mark.parametrize("script", [CONFLUENT, KAFKA_PYTHON], ids=["confluent", "kafka-python"])
def test_debians_python_clients(address, topic, script):
    play(address, topic, [sys.executable, script])


@pytest.mark.slow
def test_kafkajs(address, topic):
    play(address, topic, [*programs.node(), HERE / "node/round.js"])


@pytest.mark.slow
@pytest.mark.parametrize("client", ["sarama", "franz-go", "kafka-go"])
def test_go(address, topic, client, tmp_path):
    play(address, topic, [*programs.go_round(tmp_path), client])


def test_kcat(address, topic):
    def kcat(*words, lines=()):
        text = "".join(f"{line}\n" for line in lines)
        return run("kcat", "-b", address, *words, input=text, text=True).stdout

    records.create(address, topic)
    kcat("-P", "-t", topic, "-z", "snappy", lines=PLAIN)
    kcat("-P", "-t", topic, "-X", f"transactional.id={topic}", lines=COMMITTED)
    group = ("-G", topic, "-X", "auto.offset.reset=earliest")
    assert sorted(kcat(*group, "-c", 310, topic).split()) == sorted(PLAIN + COMMITTED)
    kcat("-P", "-t", topic, lines=["later"])
    assert kcat(*group, "-c", 1, topic).split() == ["later"]
    (listed,) = json.loads(kcat("-L", "-J", "-t", topic))["topics"]
    assert [len(partition["replicas"]) for partition in listed["partitions"]] == [3, 3, 3]
