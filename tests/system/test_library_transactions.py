"""libmillrace's transactions: against real Kafka, which proves them right, and our broker."""

import pytest
from harness import wait_for
from libmillrace import END, Admin, Consumer, Producer
from sites import Member, fails, numbers, poll_until

MANUAL = "enable.auto.commit=false"
EVERYTHING = "isolation.level=read_uncommitted"


@pytest.fixture
def writer(site, topic, cleanup):
    """Opens a producer, and begins its first transaction."""

    def begun(name="", *options):
        producer = Producer(site.options, f"transactional.id={topic}{name}", *options)
        cleanup.callback(producer.close)
        producer.begin()
        return producer

    return begun


def send(producer, topic, values, **fields):
    for value in values:
        producer.send(topic, value, **fields)
    producer.flush()


def settled(site, topic):
    """The committed values, once every transaction has its markers."""
    with Admin(site.options) as all_, Admin(site.options, "isolation.level=read_committed") as some:
        wait_for(lambda: some.offsets(topic) == all_.offsets(topic), "the markers")
    return site.values(topic)


@pytest.mark.parametrize("options", ["", "compression.type=lz4 batch.size=200"])
def test_readers_see_only_what_was_committed(site, topic, writer, options):
    site.create(topic)
    a, b = writer("a", options), writer("b", options)
    kept = []
    for turn in range(6):
        for producer, name in (a, b"a"), (b, b"b"), (a, b"a"):
            values = [b"%s%d-%d" % (name, turn, n) for n in range(30)]
            send(producer, topic, values)
            kept += values if turn % (2 if producer is a else 3) else []
        for producer, period in (a, 2), (b, 3):
            producer.commit() if turn % period else producer.abort()
            producer.begin()
    assert settled(site, topic) == kept
    assert [r.value for r in site.read(topic, "max.partition.fetch.bytes=1")] == kept
    assert len(site.read(topic, EVERYTHING)) == 6 * 90


def test_an_open_transaction_holds_readers_back(site, topic, writer):
    site.write(topic, [b"before"])
    producer = writer()
    send(producer, topic, [b"inside"])
    site.write(topic, [b"after"])
    assert site.values(topic) == [b"before"]
    with Consumer(site.options) as consumer:
        consumer.assign(topic, 0, END)
        producer.commit()
        assert [consumer.next().value for _ in range(2)] == [b"inside", b"after"]


def test_a_newer_producer_fences_the_older(site, topic, writer):
    site.create(topic)
    old = writer()
    send(old, topic, [b"old"])
    new = writer()
    send(new, topic, [b"new"])
    new.commit()
    old.send(topic, b"zombie")
    for call in old.commit, old.abort, old.begin, lambda: old.send(topic, b"x"):
        with fails("PRODUCER_FENCED: a newer producer has taken over"):
            call()
    assert settled(site, topic) == [b"new"]


def test_a_record_that_is_refused_dooms_its_transaction(site, topic, writer):
    site.create(topic, configs={"max.message.bytes": 2000})
    producer = writer()
    with fails("MESSAGE_TOO_LARGE"):
        send(producer, topic, [b"small", bytes(3000)])
    with fails("MESSAGE_TOO_LARGE: the transaction has failed"):
        producer.send(topic, b"more")
    with fails("MESSAGE_TOO_LARGE: the transaction was not committed"):
        producer.commit()
    producer.abort()
    producer.close()
    producer = writer("", "linger.ms=60000")  # One batch, which must be split.
    send(producer, topic, numbers(1000))
    producer.commit()
    assert settled(site, topic) == numbers(1000)


def test_a_transaction_that_timed_out_can_be_done_again(site, topic, writer):
    site.create(topic)
    producer = writer()
    send(producer, topic, [b"warm"])
    producer.commit()
    producer = writer("", "transaction.timeout.ms=1000")
    send(producer, topic, [b"late"])
    assert settled(site, topic) == [b"warm"]
    with fails("the transaction was not committed"):
        producer.commit()
    producer.abort()
    producer.begin()
    send(producer, topic, [b"again"])
    producer.commit()
    assert settled(site, topic) == [b"warm", b"again"]


def test_offsets_commit_and_abort_with_the_records(site, topic, writer):
    site.write(topic, numbers(6))
    out, producer = f"{topic}-out", writer()
    with Member(site, topic, MANUAL) as member:
        member.subscribe(topic)
        for end in producer.abort, producer.commit, producer.abort, producer.commit:
            send(producer, out, member.take(2))
            end(member)
            producer.begin()
        assert member.committed(topic, 0) == 4
    assert settled(site, out) == numbers(4)


def test_a_partition_that_moves_in_mid_transaction_is_not_copied_twice(site, topic, writer):
    site.create(topic, 2)
    for partition in range(2):
        site.write(topic, [b"%d" % partition], partition=partition)
    out, producer = f"{topic}-out", writer()
    with Member(site, topic, MANUAL) as first, Member(site, topic, MANUAL) as second:
        first.subscribe(topic)
        send(producer, out, first.take(2))
        second.subscribe(topic)
        poll_until([first], lambda: len(first.partitions()) == 1, "the revocation")
        with fails("REBALANCE_IN_PROGRESS: .* has lost a partition"):
            producer.commit(first)
        producer.abort(first)
        for member in first, second:
            producer.begin()
            send(producer, out, member.take(1))
            producer.commit(member)
    assert sorted(settled(site, out)) == numbers(2)


def test_calls_out_of_turn_are_refused(site, topic, writer):
    site.create(topic)
    with fails("transactional.id needs acks=all"):
        Producer("transactional.id=x acks=1")
    with Producer(site.options) as plain, fails("transactions need transactional.id"):
        plain.begin()
    with fails("INVALID_TRANSACTION_TIMEOUT"):
        writer("long", "transaction.timeout.ms=2000000000")
    producer = writer()
    with fails("a transaction is open"):
        producer.begin()
    with Member(site, topic) as member, fails("enable.auto.commit=false"):
        producer.commit(member)
    producer.commit()
    for call in producer.commit, producer.abort, lambda: producer.send(topic, b"x"):
        with fails("no transaction is open"):
            call()
    producer.begin()
    send(producer, topic, [b"forgotten"])
    with fails("the open transaction was aborted"):
        producer.close()
    assert settled(site, topic) == []
