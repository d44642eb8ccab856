"""kcat, Kafka's Java console tools and our CLI read each other's records."""

import concurrent.futures
import filecmp
import itertools
from pathlib import Path

import batches
import pytest
from batches import CODECS
from harness import CLI, kafka_tool, run
from kafka_client import Client

WRITERS = ["kcat", "java", "millrace"]
LINES = 600


def lines_of(writer, codec):
    """Compressible, since a client may send a batch plain if compression does not shrink it."""
    return [f"key-{n}:{writer} {codec} {n} naïve {'text ' * 60}\n" for n in range(LINES)]


def write(writer, address, topic, codec):
    keyed = ["--property", "parse.key=true", "--property", "key.separator=:"]
    java = ["--bootstrap-server", address, "--topic", topic, "--compression-codec", codec, *keyed]
    ours = ["-b", address, "--key-separator", ":", "-X", f"compression.type={codec}"]
    kcat = ["-b", address, "-t", topic, "-K:", "-z", codec, "-X", "partitioner=murmur2"]
    command = {
        "kcat": ["kcat", "-P", *kcat],
        "java": [*kafka_tool("ConsoleProducer"), *java],
        "millrace": [CLI, "produce", topic, *ours],
    }[writer]
    run(*command, input="".join(lines_of(writer, codec)).encode())


def read(reader, address, topic, partition, count):
    keyed = ["--property", "print.key=true", "--property", "key.separator=:"]
    java = ["--bootstrap-server", address, "--topic", topic, "--offset", "earliest", *keyed]
    ours = ["-b", address, "--from-beginning", "--format", "%k:%s\\n"]
    bounds = ["--partition", partition, "--max-messages", count]
    command = {
        "kcat": ["kcat", "-C", "-b", address, "-t", topic, "-p", partition, "-c", count, "-K:"],
        "java": [*kafka_tool("consumer.ConsoleConsumer"), *java, *bounds],
        "millrace": [CLI, "consume", topic, *ours, *bounds],
    }[reader]
    lines = run(*command).stdout.decode().splitlines(keepends=True)
    return [line for line in lines if line.startswith("key-")]  # Java prints notices there too.


def stored_codecs(address, topic, partition, start):
    """The codecs of the batches from `start` on, and the offset after them."""
    with Client(address) as client:
        leader = client.leader_address(topic, partition)
    with Client(leader) as client:
        result = client.fetch(topic, start, partition)
    codecs = {header.attributes & batches.CODEC_MASK for header, _ in batches.split(result.records)}
    return {CODECS[codec] for codec in codecs}, result.high_watermark


def test_every_client_reads_what_every_client_wrote_with_every_codec(millrace, topic):
    with Client(millrace.address) as client:
        client.create(topic, 3)
    ends = [0, 0, 0]
    for writer, codec in itertools.product(WRITERS, CODECS):
        write(writer, millrace.address, topic, codec)
        for partition, start in enumerate(ends):
            codecs, ends[partition] = stored_codecs(millrace.address, topic, partition, start)
            assert codecs == {codec}, writer

    def read_topic(reader):
        return [read(reader, millrace.address, topic, n, end) for n, end in enumerate(ends)]

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        by_kcat, by_java, by_us = pool.map(read_topic, WRITERS)
    assert by_kcat == by_java == by_us
    written = [line for pair in itertools.product(WRITERS, CODECS) for line in lines_of(*pair)]
    assert sum(ends) == len(written)
    for lines in by_us:  # All three hash a key alike, so a partition has all of its keys' lines.
        keys = {line.split(":")[0] for line in lines}
        assert lines == [line for line in written if line.split(":")[0] in keys]


def test_kafkas_admin_tools_work(millrace, topic):
    def tool(name, *words):
        return run(
            *kafka_tool(name), "--bootstrap-server", millrace.address, *words
        ).stdout.decode()

    tool("TopicCommand", "--create", "--topic", topic, "--partitions", 3)
    tool("ConfigCommand", "--alter", "--topic", topic, "--add-config", "max.message.bytes=5000")
    description = tool("TopicCommand", "--describe", "--topic", topic)
    assert "PartitionCount: 3" in description
    assert "max.message.bytes=5000" in description


@pytest.fixture(scope="module")
def big_text(tmp_path_factory):
    """Over 100 MB of C headers and Python sources, repeated if the machine has too few."""
    path = tmp_path_factory.mktemp("text") / "big.txt"
    sources = [*Path("/usr/include").rglob("*.h"), *Path("/usr/lib").glob("python3*/**/*.py")]
    with path.open("wb") as out:
        for source in itertools.cycle(sorted(filter(Path.is_file, sources))):
            out.write(source.read_bytes() + b"\n")
            if out.tell() > 105_000_000:
                break
    yield path
    path.unlink()


def test_big_text_file_comes_out_byte_for_byte(millrace, topic, big_text, tmp_path):
    with big_text.open("rb") as source:
        run(CLI, "produce", topic, "-b", millrace.address, stdin=source)
    copy = tmp_path / "copy"
    for reader in (
        [CLI, "consume", topic, "--from-beginning", "--exit-at-end"],
        ["kcat", "-C", "-t", topic, "-e", "-X", "check.crcs=true"],
    ):
        with copy.open("wb") as out:
            run(*reader, "-b", millrace.address, stdout=out)
        assert filecmp.cmp(big_text, copy, shallow=False), reader[0]
    copy.unlink()
    with Client(millrace.address) as client:
        client.delete(topic)
