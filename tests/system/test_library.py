"""libmillrace against real Kafka, which proves it right, and against our broker."""

import os
import random
import socket
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import confluent_kafka
import pytest
from harness import BUILD, free_port, run, wait_for
from libmillrace import (
    ALL_PARTITIONS,
    BEGINNING,
    BROKER,
    CLUSTER,
    END,
    TOPIC,
    Admin,
    Consumer,
    Producer,
)
from sites import TO_THE_END, Site, fails, numbers, unless_failing

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]


@pytest.mark.parametrize("codec", CODECS)
def test_every_field_comes_back(site, topic, codec):
    noise = random.Random(1).randbytes(300000)
    sent = [
        (b"k", b"v", [(b"h", b"1"), (b"h", None), (b"", b"")], 1234),
        (None, None, [], 0),
        (b"", b"", [], 99),
        (noise[:200], noise, [(b"big", noise[:70000])], 5),
    ]
    with Producer(site.options, f"compression.type={codec}") as producer:
        for key, value, headers, timestamp in sent:
            producer.send(topic, value, key, headers, timestamp=timestamp)
        before = time.time_ns() // 10**6
        producer.send(topic, b"now")
        after = time.time_ns() // 10**6
    *records, last = site.read(topic)
    assert [(r.key, r.value, r.headers, r.timestamp) for r in records] == sent
    assert (last.topic, last.offset) == (topic, 4)
    assert before <= last.timestamp <= after


def test_keys_go_where_java_sends_them(site, topic):
    site.create(topic, 7)
    keys = [random.Random(n).randbytes(n % 23) for n in range(1, 200)]
    theirs = confluent_kafka.Producer({"bootstrap.servers": site.address, "partitioner": "murmur2"})
    with Producer(site.options) as ours:
        for key in keys:
            ours.send(topic, b"ours", key)
            theirs.produce(topic, b"theirs", key)
    assert theirs.flush(60) == 0
    records = site.read(topic)
    assert len(records) == 2 * len(keys)
    assert len({(r.key, r.partition) for r in records}) == len(set(keys))


def test_each_way_to_pick_a_partition(site, topic):
    site.create(topic, 3)
    with Producer(site.options, "partitioner=round_robin") as producer:
        for _ in range(30):
            producer.send(topic, b"in turn", b"one key")
    with Producer(site.options) as producer:
        producer.set_partitioner(lambda record, count: count - 1 if record.key else -1)
        for _ in range(5):
            producer.send(topic, b"chosen", b"k")
            producer.send(topic, b"named", b"k", partition=0)
        for _ in range(3000):
            producer.send(topic, b"spread".ljust(100))
        with fails("no partition 3; its partitions are 0 to 2"):
            producer.send(topic, b"lost", partition=3)
    seen = Counter((r.value.strip(), r.partition) for r in site.read(topic))
    assert [seen[b"in turn", p] for p in range(3)] == [10, 10, 10]
    assert seen[b"chosen", 2] == seen[b"named", 0] == 5
    assert all(seen[b"spread", p] for p in range(3))


@pytest.mark.parametrize("options", ["", "compression.type=lz4", "enable.idempotence=false"])
def test_a_record_over_the_topics_limit_fails_alone(site, topic, options):
    site.create(topic, 1, {"max.message.bytes": 5000})
    noise = random.Random(2)
    values = [noise.randbytes(6000 if n in (0, 700, 701) else 50) for n in range(2000)]
    with Producer(site.options, "linger.ms=50", options) as producer:
        reports = producer.collect_reports()
        for n, value in enumerate(values):
            producer.send(topic, value, tag=n)
        with fails(f"MESSAGE_TOO_LARGE: 3 records were not stored; the first: {topic}-0"):
            producer.flush()
        assert producer.counts() == (2000, 1997, 3)
    assert [(r.tag, r.value) for r, _ in reports] == list(enumerate(values))
    assert [r.tag for r, failure in reports if failure] == [0, 700, 701]
    assert [r.offset for r, failure in reports if not failure] == list(range(1997))
    assert site.values(topic) == [value for value in values if len(value) == 50]


def test_a_record_that_the_topic_refuses_fails_alone(site, topic):
    site.create(topic, 1, {"message.timestamp.after.max.ms": 60000})
    with fails("INVALID_TIMESTAMP: 1 record was not"), Producer(site.options) as producer:
        for n, value in enumerate(numbers(100)):
            producer.send(topic, value, timestamp=2**50 if n == 60 else None)
    assert site.values(topic) == numbers(60) + numbers(61, 100)


@pytest.mark.parametrize("acks", ["0", "1", "-1"])
def test_a_small_buffer_holds_threads_back_and_loses_nothing(site, topic, acks):
    site.create(topic, 1, {"max.message.bytes": 10000})
    with Producer(site.options, f"acks={acks} buffer.memory=50000 linger.ms=60000") as producer:

        def send_all(key):
            for value in numbers(2000):
                producer.send(topic, value, key.ljust(50))

        with ThreadPoolExecutor() as pool:
            list(pool.map(send_all, [b"a", b"b", b"c"]))
        with fails("MESSAGE_TOO_LARGE"):
            producer.send(topic, bytes(10000))
            producer.flush()
    records = wait_for(lambda: len(r := site.read(topic)) == 6000 and r, "all the records")
    for key in b"abc":
        assert [r.value for r in records if r.key[0] == key] == numbers(2000)


def test_the_brokers_clock_is_reported(site, topic):
    site.create(topic, 1, {"message.timestamp.type": "LogAppendTime"})
    with Producer(site.options) as producer:
        reports = producer.collect_reports()
        producer.send(topic, b"v", timestamp=5)
    assert site.read(topic) == [reports[0][0]]
    assert reports[0][0].log_append_time and reports[0][0].timestamp > 5


def test_seeking(site, topic):
    with Producer(site.options, "linger.ms=60000") as producer:
        for n, value in enumerate(numbers(100)):
            producer.send(topic, value, timestamp=1000 + 10 * n)
    with Consumer(site.options, "enable.partition.eof=true") as consumer:
        consumer.assign(topic, 0, 40)
        assert consumer.next().offset == 40
        position = consumer.position(topic, 0)
        assert (position.offset, position.start, position.end) == (41, 0, 100)
        consumer.seek(topic, 0, BEGINNING)
        assert consumer.next().offset == 0
        consumer.seek_time(topic, ALL_PARTITIONS, 1975)
        assert not consumer.at_end()
        assert [r.value for r in consumer] == [b"98", b"99"]
        assert consumer.at_end()
        consumer.seek(topic, 0, 0)
        consumer.seek_time(topic, 0, 9999)
        site.write(topic, [b"late"])
        assert wait_for(consumer.next, "the record after the end").value == b"late"
        with fails("does not read partition 1"):
            consumer.seek(topic, 1, END)
        with fails("no partition 1"):
            consumer.assign(topic, 1, 0)


def test_an_offset_out_of_range_follows_the_reset_policy(site, topic):
    site.write(topic, numbers(3))
    with Consumer(site.options, TO_THE_END) as consumer:
        consumer.assign(topic, 0, 50)
        assert [r.value for r in consumer] == numbers(3)
    with Consumer(site.options, "auto.offset.reset=none") as consumer:
        consumer.assign(topic, 0, 50)
        with fails(f"OFFSET_OUT_OF_RANGE: read {topic}-0 at offset 50"):
            consumer.next()
        consumer.seek(topic, 0, 2)
        assert consumer.next().value == b"2"


def test_a_paused_partition_waits_and_resumes_where_it_was(site, topic):
    site.create(topic, 2)
    site.write(topic, numbers(50), partition=0)
    # A resumed partition must not wait out the other's fetch.
    with Consumer(site.options, TO_THE_END, "fetch.max.wait.ms=600000") as consumer:
        consumer.call("subscribe", topic)
        assert consumer.next().value == b"0"
        consumer.call("pause", topic, 0)
        site.write(topic, [b"other"], partition=1)
        assert wait_for(consumer.next, "the other partition").value == b"other"
        assert consumer.next() is None
        consumer.call("resume", topic, 0)
        assert [r.value for r in consumer] == numbers(1, 50)


def test_small_fetches_serve_every_partition(site, topic):
    site.create(topic, 4)
    with Producer(site.options, "partitioner=round_robin batch.size=2000") as producer:
        for value in numbers(2000):
            producer.send(topic, value.ljust(100))
    records = site.read(topic, "fetch.max.bytes=3000 max.partition.fetch.bytes=2500")
    assert sorted(int(r.value) for r in records) == list(range(2000))
    assert {r.partition for r in records[:1400]} == {0, 1, 2, 3}


def test_a_subscription_follows_its_topic(site, topic):
    with Consumer(site.options, "metadata.max.age.ms=50") as consumer, Admin(site.options) as admin:
        with fails("does not exist"):
            consumer.call("subscribe", topic)
        site.write(topic, [b"old"])
        consumer.call("subscribe", topic)
        admin.call("grow_topic", topic, 2)
        wait_for(lambda: len(admin.offsets(topic)) == 2, "the new partition")
        site.write(topic, [b"new"], partition=1)
        assert consumer.next().value == b"new"
        threading.Thread(target=consumer.wake).start()
        assert consumer.next(-1) is None
        admin.call("delete_topic", topic)
        with fails("the topic was deleted"):
            consumer.next()


def test_only_a_write_brings_a_deleted_topic_back(site, topic):
    idle = f"{topic}-idle"
    with Producer(site.options) as producer, Admin(site.options) as admin:
        for name in topic, idle:
            producer.send(name, b"old")
        producer.flush()
        for name in topic, idle:
            admin.call("delete_topic", name)
        wait_for(lambda: not {topic, idle} & set(admin.topics()), "the topics to go")
        producer.send(topic, b"new")
        producer.flush()
        assert site.values(topic) == [b"new"]
        assert idle not in admin.topics()


def test_transaction_markers_are_skipped(kafka, topic):
    site = Site(kafka, "kafka")
    theirs = confluent_kafka.Producer(
        {"bootstrap.servers": site.address, "transactional.id": topic}
    )
    theirs.init_transactions(60)
    for value in numbers(2):
        theirs.begin_transaction()
        theirs.produce(topic, value)
        theirs.commit_transaction(60)
    assert [(r.offset, r.value) for r in site.read(topic)] == [(0, b"0"), (2, b"1")]


def test_topics_and_their_settings(site, topic):
    with Admin(site.options) as admin:
        brokers = admin.brokers()
        assert site.address in brokers.values()
        admin.create(topic, validate_only=True)
        assert topic not in admin.topics()
        admin.create(topic, 2, {"max.message.bytes": 7777}, assignment=[max(brokers)] * 2)
        with fails("TOPIC_ALREADY_EXISTS"):
            admin.create(topic)
        with fails("INVALID_TOPIC"):
            admin.create("no spaces")
        assert wait_for(lambda: unless_failing(admin.leaders, topic), "it") == [max(brokers)] * 2
        assert admin.topics() == sorted(admin.topics())

        site.write(topic, numbers(3), partition=1, timestamp=500)
        assert admin.offsets(topic) == admin.offsets(topic, 501) == [0, 3]
        assert admin.offsets(topic, BEGINNING) == admin.offsets(topic, 500) == [0, 0]

        assert admin.configs(TOPIC, topic)["max.message.bytes"] == ("7777", 1)
        with fails("INVALID_CONFIG"):
            admin.alter(TOPIC, topic, {"max.message.bytes": "many"})
        admin.alter(TOPIC, topic, {"max.message.bytes": None})
        wait_for(lambda: admin.configs(TOPIC, topic)["max.message.bytes"][1] == 5, "the default")
        assert "message.max.bytes" in admin.configs(BROKER, str(min(brokers)))
        with fails("no live broker 77"):
            admin.configs(BROKER, "77")

        admin.call("delete_topic", topic)
        wait_for(lambda: topic not in admin.topics(), "the topic to go")


def test_the_clusters_defaults(own_broker):
    with Admin(Site(own_broker.start()).options) as admin:
        admin.alter(CLUSTER, None, {"message.max.bytes": 4444})
        assert admin.configs(CLUSTER, None)["message.max.bytes"] == ("4444", 3)


@pytest.mark.parametrize("protocol", ["native", "kafka"])
def test_killing_the_broker_loses_doubles_and_reorders_nothing(own_broker, topic, protocol):
    site = Site(own_broker.start(), protocol)
    site.create(topic, 3)
    done = threading.Event()
    with (
        Producer(site.options, "batch.size=2000") as producer,
        Consumer(site.options, "auto.offset.reset=earliest") as consumer,
        ThreadPoolExecutor() as pool,
    ):

        def send_until_done():
            n = 0
            while not done.is_set():
                producer.send(topic, b"%d" % n, partition=n % 3)
                n += 1
            return n

        consumer.call("subscribe", topic)
        sender = pool.submit(send_until_done)
        seen = []
        try:
            for _ in range(8):
                goal = producer.counts()[0] + 500
                seen += [consumer.next() for _ in range(goal - len(seen))]
                own_broker.kill()
                own_broker.start()
        finally:
            done.set()
        total = sender.result()
        producer.flush()
        seen += [consumer.next() for _ in range(total - len(seen))]
    for records in seen, site.read(topic):
        for p in range(3):
            assert [r.value for r in records if r.partition == p] == numbers(p, total, 3)


def test_an_outage_is_reported_and_survived(own_broker, topic):
    site = Site(own_broker.start())
    options = "delivery.timeout.ms=3000 buffer.memory=100000 max.block.ms=0"
    site.write(topic, [b"before"])
    with (
        Producer(site.options, options) as producer,
        Consumer(site.options, "request.timeout.ms=3000") as consumer,
    ):
        wait_for(lambda: unless_failing(lambda: not producer.send(topic, b"first")), "the topic")
        producer.flush()
        consumer.call("subscribe", topic)
        own_broker.kill()
        assert consumer.next(0) is None
        producer.send(topic, bytes(90000))
        with fails("buffer.memory stayed full"):
            producer.send(topic, bytes(90000))
        with fails("TIMED_OUT: after 0 ms, 1 of the records"):
            producer.flush(0)
        with fails(f"delivery.timeout.ms: cannot connect to {site.address}"):
            producer.flush()
        with fails(f"keeps trying: cannot connect to {site.address}"):
            consumer.next()
        own_broker.start()
        producer.send(topic, b"after")
        assert wait_for(lambda: unless_failing(consumer.next), "a record").value == b"after"
        producer.flush()
        own_broker.kill()
        producer.send(topic, b"abandoned")
        with fails("1 record was not stored: .* before the producer closed"):
            producer.close(0)


def test_damage_on_disk_stops_only_its_partition(own_broker, topic):
    site = Site(own_broker.start())
    site.create(topic, 2)
    for value in b"good", b"spoilt", b"beyond":
        site.write(topic, [value], partition=0)
    site.write(topic, [b"other"], partition=1)
    (segment,) = own_broker.data_dir.glob("logs/*-0/*.log")
    with segment.open("r+b") as file:
        file.seek(file.read().index(b"spoilt"))
        file.write(b"S")
    with Consumer(site.options, TO_THE_END) as consumer:
        consumer.assign(topic, 0, 0)
        assert consumer.next().value == b"good"
        with fails(f"CORRUPT_MESSAGE: read {topic}-0 at offset 1: .*CRC"):
            consumer.next()
        consumer.assign(topic, 1, 0)
        assert [r.value for r in consumer] == [b"other"]
        consumer.seek(topic, 0, 2)
        assert [r.value for r in consumer] == [b"beyond"]


def test_a_wrong_address_is_named(standalone, kafka):
    closed = f"127.0.0.1:{free_port()}"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        silent = f"127.0.0.1:{listener.getsockname()[1]}"
        for address, words in [
            (closed, f"cannot connect to {closed}: Connection refused; check that a broker"),
            (silent, f"{silent}: no answer"),
            (kafka.address, "set protocol=kafka"),
        ]:
            options = f"bootstrap.servers={address} socket.connection.setup.timeout.ms=300"
            with Producer(options) as producer, fails(words):
                producer.send("t", b"v")
        with Admin(f"bootstrap.servers={closed},{silent},{standalone.address}") as admin:
            assert list(admin.brokers().values()) == [standalone.address]


def test_the_examples_run_against_an_installed_library(standalone, topic, tmp_path):
    run("make", "-C", BUILD, "install", f"DESTDIR={tmp_path}")
    (description,) = tmp_path.rglob("millrace.pc")
    (examples,) = tmp_path.rglob("examples")
    libraries = description.parents[1]
    env = os.environ | {
        "PKG_CONFIG_PATH": str(description.parent),
        "LD_LIBRARY_PATH": str(libraries),
        "PYTHONPATH": str(tmp_path),
    }

    def output(*command):
        return run(*command, env=env, cwd=tmp_path, text=True).stdout

    symbols = output("nm", "-Dj", "--defined-only", libraries / "libmillrace.so").split()
    headers = "".join(header.read_text() for header in tmp_path.rglob("millrace*.h"))
    assert [name for name in symbols if f"{name}(" not in headers] == []

    pkg_config = "pkg-config", f"--define-variable=prefix={libraries.parent}", "millrace"
    flags = output(*pkg_config, "--cflags", "--libs").split()
    for name in "admin", "produce", "consume", "copy":
        strict = "-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror"
        output("cc", *strict, examples / f"{name}.c", "-o", name, *flags)
    options = f"bootstrap.servers={standalone.address} {TO_THE_END}"
    assert output("./admin", options, f"{topic}-wide").count("is led by broker") == 3
    output("./produce", options, topic, "tea", "coffee")

    protos = output(*pkg_config, "--variable=protodir").strip()
    output("protoc", "-I", protos, "--python_out=.", *os.listdir(protos))
    plain = output(sys.executable, examples / "plain_client.py", standalone.address, topic, "milk")
    assert plain == "0 tea\n1 coffee\n2 milk\n"
    assert output("./consume", options, topic) == "0:0 tea\n0:1 coffee\n0:2 milk\n"

    grouped = f"{options} group.id={topic}"
    assert output("./consume", grouped, topic) == "0:0 tea\n0:1 coffee\n0:2 milk\n"
    assert output("./consume", grouped, topic) == ""
    for _ in range(2):
        output("./copy", f"{grouped}-copy transactional.id={topic}", topic, f"{topic}-copy")
    wait_for(lambda: Site(standalone).values(f"{topic}-copy"), "the copy's marker")
    assert Site(standalone).values(f"{topic}-copy") == [b"tea", b"coffee", b"milk"]
