"""The millrace command, as people and scripts use it."""

import base64
import json
import os
import pty
import random
import re
import signal
import time

import confluent_kafka
import pytest
from harness import CLI, free_port, kafka_tool, run, wait_for
from shell import Shell

JAVA_TOOLS = {
    "kafka-topics": "TopicCommand",
    "kafka-configs": "ConfigCommand",
    "kafka-console-producer": "ConsoleProducer",
    "kafka-console-consumer": "consumer.ConsoleConsumer",
}
EPOCH_MS = 1_700_000_000_000  # 2023-11-14T22:13:20Z


@pytest.fixture
def cli(standalone, cleanup):
    return Shell(standalone, cleanup)


@pytest.fixture
def anywhere(millrace, cleanup):
    return Shell(millrace, cleanup)


@pytest.fixture
def timeline(cli, topic):
    """Two partitions. Each has offsets 0 to 9, a minute apart; a value is "partition.offset"."""
    cli("topics", "create", topic, "--partitions", 2)
    records = [
        {"value": f"{p}.{n}", "partition": p, "timestamp": EPOCH_MS + n * 60_000}
        for p in range(2)
        for n in range(10)
    ]
    cli.store(topic, records)
    return topic


def test_a_topic_is_created_grown_configured_and_deleted(anywhere, topic):
    cli = anywhere
    limit = ("--config", "max.message.bytes=5000")
    cli("topics", "create", topic, "--partitions", 3, "--replication-factor", 1, *limit)
    assert "already exists" in cli.fails("topics", "create", topic)
    assert not cli.json("topics", "create", topic, "--if-not-exists")["changed"]
    assert re.search(rf"^{topic} +3 +1$", cli("topics", "list").decode(), re.MULTILINE)
    assert topic.encode() in cli("topics", "list", "--names").splitlines()

    cli("topics", "alter", topic, "--partitions", 4)
    cli("produce", topic, "--partition", 3, input=b"a\nb\n")
    described = cli.json("topics", "describe", topic)
    assert described["configs"] == {"max.message.bytes": "5000"}
    assert [p["end_offset"] for p in described["partition_details"]] == [0, 0, 0, 2]

    cli("configs", "set", topic, "max.message.bytes=7000", "sync.before.ack=false")
    cli("configs", "unset", topic, "sync.before.ack")
    assert cli("configs", "get", topic, "max.message.bytes") == b"7000\n"
    settings = {row["name"]: row for row in cli.json("configs", "describe", topic)}
    assert settings["sync.before.ack"]["value"] == "true"
    assert settings["max.message.bytes"]["source"] == "topic"

    assert f"did you mean {topic}?" in cli.fails("topics", "delete", topic + "x", topic + "y")
    assert "does not exist" in cli.fails("topics", "delete", "no-such-topic", topic)
    assert topic not in [row["name"] for row in cli.json("topics", "list")]
    cli("topics", "delete", topic, "--if-exists")


def test_electing_the_leader_that_there_is_changes_nothing(anywhere, topic):
    anywhere("topics", "create", topic, "--partitions", 2)
    anywhere("produce", topic, input=b"a\n")
    for words, partitions in [((), [0, 1]), (("--partition", 1, "--accept-loss"), [1])]:
        rows = anywhere.json("topics", "elect", topic, *words)
        assert [(r["partition"], r["outcome"]) for r in rows] == [
            (n, "unchanged") for n in partitions
        ]


def test_cluster_shows_who_leads_what(cluster, cleanup, topic):
    cli = Shell(cluster, cleanup)
    before = cli.json("cluster")
    cli("topics", "create", topic, "--replica-assignment", "3,3,1")
    after = cli.json("cluster")
    assert [b["port"] for b in after["brokers"]] == [b.port for b in cluster.brokers]
    gained = [after["brokers"][i]["leaders"] - before["brokers"][i]["leaders"] for i in range(3)]
    assert gained == [1, 0, 2]
    assert after["offline"] == 0


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_text_comes_back_byte_for_byte(anywhere, topic, codec):
    rng = random.Random(1)
    awkward = b"\xef\xbb\xbfbom\r\n\n\r\n \t\n\0\xff\ra\n" + b"x" * 900_000 + b"\n"
    text = awkward + b"".join(rng.randbytes(rng.randrange(99)) + b"\n" for _ in range(50_000))
    anywhere("produce", topic, "--compression", codec, input=text)
    assert anywhere("consume", topic, "--from-beginning", "--exit-at-end") == text


@pytest.mark.parametrize("form", ["--json", "--binary"])
def test_consume_piped_to_produce_loses_nothing(cli, topic, form):
    copy = topic + "-copy"
    cli("topics", "create", topic, copy, "--partitions", 2)
    producer = confluent_kafka.Producer({"bootstrap.servers": cli.address})
    every_byte = bytes(range(256))
    headers = [("h", every_byte), ("h", b""), ("none", None)]
    producer.produce(topic, every_byte, b"", partition=1, timestamp=EPOCH_MS, headers=headers)
    producer.produce(topic, None, b"k\n\0", partition=1, timestamp=1)
    producer.produce(topic, "é\r\n", None, partition=1, timestamp=2)
    assert producer.flush(30) == 0

    cli("produce", copy, form, "--keep-partition", input=cli("consume", topic, "-e", form))
    binary = {"base64": base64.b64encode(every_byte).decode()}
    pairs = [{"key": k, "value": v} for k, v in [("h", binary), ("h", ""), ("none", None)]]
    fields = ("partition", "timestamp", "key", "value", "headers")
    assert [tuple(record[f] for f in fields) for record in cli.records(copy)] == [
        (1, EPOCH_MS, "", binary, pairs),
        (1, 1, "k\n\0", None, []),
        (1, 2, None, "é\r\n", []),
    ]


def test_keyed_text_means_the_same_however_it_was_saved(cli, topic):
    text = b"\xef\xbb\xbfa:1\r\n\r\nb:2:3\r\n  \r\nc:NULL"
    cli("produce", topic, "-K", ":", "--null", "NULL", "-H", "from=me", input=text)
    printed = cli("consume", topic, "-e", "-f", r"%o %k=%s (%S) %h\n", "--null", "-")
    assert printed == b"0 a=1 (1) from:me\n1 b=2:3 (3) from:me\n2 c=- (-1) from:me\n"
    assert "UTF-16" in cli.fails("produce", topic, "-K", ":", input="a:1\n".encode("utf-16"))
    assert "CR alone" in cli.fails("produce", topic, "-K", ":", input=b"a:1\rb:2\r")


def test_a_bad_line_is_named_and_harms_no_other(cli, topic):
    cli("topics", "create", topic, "--config", "max.message.bytes=5000")
    lines = [b"a:1", b"no \x1b[2J", b"b:" + b"x" * 2_000_000, b"c:2", b"d:" + b"x" * 6000, b"e:3"]
    said = cli.fails("produce", topic, "--key-separator", ":", input=b"\n".join(lines))
    assert r'line 2: no key separator ":" in "no \x1b[2J"' in said
    assert re.search(r"line 3: .*(max\.request\.size|max\.message\.bytes)", said)
    assert re.search(r"line 5: .*max\.message\.bytes", said)
    assert "stored: 3, not stored: 3" in said
    assert cli("consume", topic, "-e", "-K", ":") == b"a:1\nc:2\ne:3\n"


@pytest.mark.parametrize(
    ("words", "offsets"),
    [
        ("--from-beginning --exit-at-end", range(10)),
        ("--offset 7 -e", range(7, 10)),
        ("--offset 10 -e", []),
        ("--tail 2 -e", [8, 9]),
        ("--tail 99 --timeout 1s", range(10)),
        ("--offset 2 --until-offset 4", [2, 3]),
        ("--until-offset 99 -e", range(10)),
        ("--since 2023-11-14T22:15:00Z --until 2023-11-14T23:17:20+01:00", [2, 3]),
        ("--since 1700000480 --until now", [8, 9]),
        ("--since 1h -e", []),
        ("--until +500ms", range(10)),
    ],
)
def test_it_starts_and_stops_where_it_is_told(cli, timeline, words, offsets):
    printed = cli("consume", timeline, *words.split()).decode().split()
    assert sorted(printed) == [f"{p}.{n}" for p in range(2) for n in offsets]


def test_it_reads_only_the_partitions_and_records_asked_for(cli, timeline):
    assert cli("consume", timeline, "-p", 1, "--from-beginning", "-n", 2) == b"1.0\n1.1\n"
    assert "choose from 0 to 1" in cli.fails("consume", timeline, "-p", 2)
    assert "up to 10" in cli.fails("consume", timeline, "--offset", 11)
    assert f"did you mean {timeline}?" in cli.fails("consume", timeline + "x")
    cli("produce", timeline + "-other", input=b"one\n")
    assert len(cli.records(timeline, timeline + "-other")) == 21


def test_the_end_is_found_behind_a_transaction_marker(kafka, cleanup, topic):
    cli = Shell(kafka, cleanup)
    settings = {"bootstrap.servers": kafka.address, "transactional.id": topic}
    producer = confluent_kafka.Producer(settings)
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(topic, b"last")
    producer.commit_transaction(60)

    def end_offset():
        return cli.json("topics", "describe", topic)["partition_details"][0]["end_offset"]

    wait_for(lambda: end_offset() == 2, "the marker")
    assert cli("consume", topic, "-e") == b"last\n"


@pytest.mark.parametrize("terminal", [False, True])
def test_a_trickle_flows_at_once_and_an_interrupt_loses_nothing(cli, cleanup, topic, terminal):
    cli("topics", "create", topic)
    keyboard, stdin = pty.openpty() if terminal else reversed(os.pipe())
    cleanup.callback(os.close, keyboard)
    producer = cli.start("produce", topic, stdin=stdin)
    os.close(stdin)
    consumer = cli.start("consume", topic, "--from-beginning")
    for typed, seen in [(b"one\n", b"one\n"), (b"two\nunfinished", b"two\n")]:
        os.write(keyboard, typed)
        assert consumer.stdout.readline() == seen
    for process in (producer, consumer):
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert consumer.stderr.read() == b""
    assert cli("consume", topic, "-e") == b"one\ntwo\n"


def test_it_ends_quietly_when_its_reader_leaves(cli, timeline):
    consumer = cli.start("consume", timeline, "-p", 0, "--tail", 1)
    assert consumer.stdout.readline() == b"0.9\n"
    consumer.stdout.close()
    assert consumer.wait() == -signal.SIGPIPE
    assert consumer.stderr.read() == b""


def test_output_that_cannot_be_written_is_a_failure(cli, timeline):
    with open("/dev/full", "wb") as full:
        for words in (["consume", timeline, "-e"], ["topics", "list"]):
            assert "No space left on device" in cli.fails(*words, stdout=full)


def test_a_follower_outlasts_a_restart(own_broker, cleanup, topic):
    cli = Shell(own_broker.start(), cleanup)
    cli("produce", topic, input=b"before\n")
    consumer = cli.start("consume", topic, "--from-beginning")
    assert consumer.stdout.readline() == b"before\n"
    own_broker.kill()
    own_broker.start()
    cli("produce", topic, input=b"after\n")
    assert consumer.stdout.readline() == b"after\n"


def test_records_that_a_dead_broker_never_took_are_reported(own_broker, cleanup, topic):
    cli = Shell(own_broker.start(), cleanup)
    cli("topics", "create", topic)
    limits = ["-X", "delivery.timeout.ms=1000", "-X", "request.timeout.ms=500"]
    producer = cli.start("produce", topic, *limits, bufsize=0)
    producer.stdin.write(b"stored\n")
    assert cli("consume", topic, "--from-beginning", "-n", 1) == b"stored\n"
    own_broker.kill()
    said = producer.communicate(b"lost\n")[1].decode()
    assert producer.returncode == 1
    # The kill can also overtake the first record's acknowledgement.
    assert re.search(r"line 2: .*not stored: 1|line 1: .*not stored: 2", said, re.DOTALL), said


@pytest.mark.parametrize("payload", ["random", "json"])
def test_perf_reports_what_the_log_holds(cli, topic, payload):
    sent = cli.json("perf", "produce", topic, "--records", 5000, "--size", 99, "--payload", payload)
    lengths = cli("consume", topic, "-e", "-f", r"%S\n").split()
    assert (sent["records"], sent["bytes"]) == (len(lengths), sum(map(int, lengths)))
    assert sent["bytes"] == pytest.approx(5000 * 99, abs=50)
    assert sent["records_per_second"] == pytest.approx(5000 / sent["seconds"])
    read = cli.json("perf", "consume", topic)
    assert (read["records"], read["bytes"]) == (5000, sent["bytes"])
    assert cli.json("perf", "consume", topic, "--records", 7)["records"] == 7
    cli("configs", "set", topic, "max.message.bytes=500")
    assert "0 of 3 records" in cli.fails("perf", "produce", topic, "--records", 3, "--size", 999)


def test_the_strongest_source_of_the_address_wins(standalone, tmp_path):
    good, dead = standalone.address, f"127.0.0.1:{free_port()}"
    file = tmp_path / 'a "client".properties'
    file.write_bytes(f"\ufeff# Saved on Windows\r\nbootstrap.servers = {good}\r\n".encode())
    for environment, words in [
        (good, []),
        (dead, ["-F", file]),
        (dead, ["-X", f"bootstrap.servers={good}", "-X", 'client.id=a "b" \\']),
        (dead, ["-b", good, "-X", f"bootstrap.servers={dead}"]),
    ]:
        done = run(CLI, "cluster", "--json", *words, env={"MILLRACE_BROKERS": environment})
        assert json.loads(done.stdout)["brokers"][0]["port"] == standalone.port


@pytest.mark.parametrize("words", ["topics list", "produce t", "consume t", "perf produce t"])
def test_an_unreachable_broker_is_named(words):
    dead = f"127.0.0.1:{free_port()}"
    done = run(CLI, *words.split(), "-b", dead, input=b"a\nb\n", check=False, timeout=30)
    assert (done.returncode, done.stdout) == (1, b"")
    assert dead.encode() in done.stderr


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("", "name one of the commands"),
        ("topics", "topics describe"),
        ("prodcue t", "did you mean produce?"),
        ("topics lst", "did you mean list?"),
        ("produce", "millrace produce TOPIC"),
        ("produce t u", 'unexpected argument "u"'),
        ("produce t --json -K :", "choose one form"),
        ("produce t -X acks", "KEY=VALUE"),
        ("consume t --from-begining", "did you mean --from-beginning?"),
        ("consume t --since 01/02/2026", "is not a time"),
        ("consume t --since 1h --until 2h", "swap them"),
        ("consume t --timeout 5", "with its unit"),
        ("consume t -f %z", "no field %z"),
        ("topics create t --partitions 0", "from 1"),
        ("configs set t", "and then the setting"),
    ],
)
def test_a_wrong_command_line_exits_with_2_and_the_fix(cli, words, advice):
    assert advice in cli.fails(*words.split(), code=2)


def test_every_command_has_help_with_an_example():
    names = re.findall(r"^  ([a-z]+(?: [a-z]+)?) {2,}[A-Z]", run(CLI, "-h", text=True).stdout, re.M)
    assert {"topics list", "produce", "configs describe", "cluster", "perf consume"} <= set(names)
    for name in names:
        text = run(CLI, *name.split(), "--help", text=True).stdout
        assert f"millrace {name}" in text.partition("Example")[2]
        assert max(map(len, text.splitlines())) <= 100


def java(name, server, *words, **options):
    tool = kafka_tool(JAVA_TOOLS[name])
    return run(*tool, "--bootstrap-server", server.address, *words, check=False, **options)


def test_kafkas_admin_tools_are_matched_word_for_word(kafka, cleanup, link, topic):
    def both(name, words):
        """Runs Kafka's tool and ours on twin topics, whose ids alone may differ."""
        theirs = java(name, kafka, *words.format(f"{topic}-java").split())
        shell = Shell(kafka, cleanup, link(name + ".sh"))
        ours = run(*shell.words, *words.format(f"{topic}-ours").split(), check=False)
        assert ours.returncode == theirs.returncode, ours.stderr
        assert ours.stdout == theirs.stdout.replace(b"-java", b"-ours")

    def same(name, words):
        theirs = java(name, kafka, *words.split())
        assert theirs.stdout
        assert Shell(kafka, cleanup, link(name))(*words.split()) == theirs.stdout

    create = "--topic {} --create --partitions 2 --replication-factor 1"
    both("kafka-topics", create)
    both("kafka-topics", create)
    both("kafka-topics", "--alter --topic {} --partitions 3")
    same("kafka-topics", f"--list --topic {topic}-.*")
    # Kafka describes several topics in the order of a hash table, so only one of these exists.
    same("kafka-topics", f"--describe --topic {topic}-java,{topic}-none")
    both("kafka-configs", "--topic {} --alter --add-config cleanup.policy=[compact,delete]")
    same("kafka-configs", f"--entity-type topics --entity-name {topic}-ours --describe --all")
    both("kafka-configs", "--topic {} --describe")
    both("kafka-topics", "--delete --topic {}")
    both("kafka-topics", "--describe --topic {}-missing")


def test_kafkas_console_tools_are_matched_byte_for_byte(either, cleanup, link, topic):
    def properties(flag, pairs):
        return [word for pair in pairs.split() for word in (flag, pair)]

    text = b"h:1,g:NULL\tk:v:w\r\nNULL\tNULL:NULL\na:\t:x\ry:z\tq:r\nbare\n\nb\tno newline"
    reader = "parse.key=true key.separator=: parse.headers=true null.marker=NULL ignore.error=true"
    words = ["--topic", topic, *properties("--reader-property", reader)]
    cli = Shell(either, cleanup)
    cli("topics", "create", topic)
    assert java("kafka-console-producer", either, *words, input=text).returncode == 0
    Shell(either, cleanup, link("kafka-console-producer"))(*words, input=text)
    stored = [(r["key"], r["value"], r["headers"]) for r in cli.records(topic)]
    assert len(stored) == 14
    assert stored[7:] == stored[:7]

    ours = Shell(either, cleanup, link("kafka-console-consumer"))
    for formatter in [
        "print.timestamp=true print.partition=true print.offset=true print.headers=true",
        "print.key=true print.value=false line.separator=| null.literal=%s",
    ]:
        words = ["--topic", topic, "--partition", 0, "--offset", 1, "--max-messages", 12]
        words += properties("--formatter-property", formatter)
        assert ours(*words) == java("kafka-console-consumer", either, *words).stdout


def test_kafkas_older_spelling_works_as_typed(millrace, cleanup, link, topic):
    def tool(name, words, **options):
        return Shell(millrace, cleanup, link(name))("--topic", topic, *words.split(), **options)

    tool("kafka-topics", "--create --partitions 3 --replication-factor 1")
    started_ms = int(time.time() * 1000)
    keyed = "--producer-property acks=all --property parse.key=true --property key.separator=:"
    tool("kafka-console-producer", keyed, input=b"a:1\n")
    shown = " ".join(f"--property print.{x}=true" for x in ("timestamp", "key", "partition"))
    formatter = "--formatter kafka.tools.DefaultMessageFormatter"
    line = tool("kafka-console-consumer", f"--from-beginning --max-messages 1 {formatter} {shown}")
    stamp = re.fullmatch(rb"CreateTime:(\d+)\tPartition:1\ta\t1\n", line)
    assert stamp, line
    assert int(stamp[1]) >= started_ms
    assert tool("kafka-console-consumer", "--latest --timeout-ms 200") == b""
