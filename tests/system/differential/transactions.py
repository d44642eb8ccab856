"""A transactional producer, under either of Kafka's protocols, that sometimes breaks the rules."""

import batches
from harness import wait_for
from kafka_client import only, produce_request

from .groups import fetch_offsets
from .logs import describe_producers, fetch, list_offset

# The first versions of the protocol in which a write joins its transaction by itself.
IMPLICIT = {"Produce": 12, "EndTxn": 5, "TxnOffsetCommit": 5}


def transactions(play):
    topic, group, name = play.topic(), play.name(), play.name()
    play.ask("FindCoordinator", coordinator_keys=[group])
    play.ask("FindCoordinator", coordinator_keys=[name], key_type=1)
    is_implicit = play.seed % 2 == 1
    me = {"producer_id": -1, "producer_epoch": -1}
    sequences = {}

    def call(api, **fields):
        version = (
            play.version(api, IMPLICIT[api] if is_implicit else 0) if api in IMPLICIT else None
        )
        if not is_implicit and api in IMPLICIT:
            version = min(version, IMPLICIT[api] - 1)
        return play.call(api, version, **fields)

    def claim():
        wrong = [{"producer_epoch": me["producer_epoch"] + 3}, {"transactional_id": play.name()}]
        wrong += [{"producer_epoch": max(me["producer_epoch"] - 2, 0)}]
        return {"transactional_id": name, **me} | play.mostly({}, {}, *wrong)

    def state():
        found = play.ask("DescribeTransactions", transactional_ids=[name]).transaction_states
        return only(found).transaction_state

    def adopt(reply):
        """Kafka answers before it writes the markers."""
        wait_for(lambda: not state().startswith("Prepare"), "the transaction's markers")
        if reply and not reply.error_code and reply.producer_id >= 0:
            me.update(producer_id=reply.producer_id, producer_epoch=reply.producer_epoch)

    def start():
        fields = {"transactional_id": name, "transaction_timeout_ms": 600_000}
        wrong = [{"transactional_id": ""}, {"transaction_timeout_ms": 0}]
        wrong += [{"transaction_timeout_ms": 10**9}, {"producer_epoch": 3}]
        if me["producer_id"] >= 0:
            resumed = play.pick({}, claim() | {"transactional_id": name})
            # To resume with a transaction open costs one epoch in Kafka, and two here.
            fields |= ({} if state() == "Ongoing" else resumed) | play.mostly({}, *wrong)
        adopt(call("InitProducerId", **fields))

    def add():
        partitions = play.mostly(play.some([0, 1]), [0, 9])
        topics = [{"name": play.mostly(topic, topic, play.name()), "partitions": partitions}]
        fields = claim() | {"topics": topics}
        call("AddPartitionsToTxn", **{f"v3and_below_{key}": value for key, value in fields.items()})

    def write():
        partition, who = play.pick(0, 1), claim()
        transactional_id = who.pop("transactional_id")
        place = (partition, who["producer_epoch"])
        first = sequences.get(place, 0)
        data = batches.batch(
            b"a", b"b", attributes=batches.TRANSACTIONAL, base_sequence=first, **who
        )
        request = produce_request(topic, {partition: data})
        reply = call(
            "Produce",
            transactional_id=play.mostly(transactional_id, transactional_id, None),
            **request,
        )
        if reply and not only(only(reply.responses).partition_responses).error_code:
            sequences[place] = first + 2

    def offsets():
        if not is_implicit and play.chance(0.8):
            call("AddOffsetsToTxn", group_id=group, **claim())
        part = {
            "partition_index": play.mostly(0, 1, 9),
            "committed_offset": play.dice.randrange(99),
        }
        member = play.mostly({}, {"member_id": "stranger", "generation_id_or_member_epoch": 2})
        topics = [{"name": topic, "partitions": [part]}]
        who = claim() | {"transactional_id": name}  # Kafka checks it only in a first commit.
        call("TxnOffsetCommit", group_id=group, topics=topics, **who, **member)

    def end():
        adopt(call("EndTxn", committed=play.chance(), **claim()))

    def read():
        partition, level = play.pick(0, 1), play.mostly(1, 0)
        fetch(play, topic, partition, play.pick(0, 0, 3), isolation_level=level)
        list_offset(play, topic, partition, -1, isolation_level=level)
        fetch_offsets(play, group, topic, stable=play.chance())

    def describe():
        def shown(reply):
            reply.transaction_states = play.own(reply.transaction_states, "transactional_id")
            return reply

        def states(reply):
            return [found.error_code or found for found in reply.transaction_states]

        asked = play.some([name, play.name(), ""])
        play.call("DescribeTransactions", shown=states, transactional_ids=asked)
        describe_producers(play, topic, [0, 1])
        play.call(
            "ListTransactions",
            shown=shown,
            state_filters=play.mostly([], ["Ongoing"], ["Empty", "CompleteAbort"], ["nonsense"]),
            producer_id_filters=play.mostly([], [me["producer_id"]], [10**12]),
            duration_filter=play.mostly(-1, 10**9),
        )

    start()
    for _ in range(6):  # Enough for each of their versions.
        offsets()
    steps = (write,) * 4 if is_implicit else (add, add, write, write, write)
    play.repeat(70, *steps, offsets, end, end, read, describe, start)
    force_abort(play, topic)


def force_abort(play, topic):
    """What Kafka's transactions tool does to a transaction that hangs."""
    name = play.name()
    play.ask("FindCoordinator", coordinator_keys=[name], key_type=1)
    for _ in range(2):
        me = play.call("InitProducerId", transactional_id=name, transaction_timeout_ms=600_000)
    who = {"producer_id": me.producer_id, "producer_epoch": me.producer_epoch}
    data = batches.batch(b"a", attributes=batches.TRANSACTIONAL, base_sequence=0, **who)
    play.call("Produce", 12, transactional_id=name, **produce_request(topic, {0: data}))

    def abort(target, **change):
        marker = who | change | {"topics": [{"name": target, "partition_indexes": [0]}]}
        play.call("WriteTxnMarkers", markers=[marker | {"transaction_result": False}])

    abort(play.name())
    abort(topic, producer_epoch=0)
    abort(topic)
    play.note = "forced"
    describe_producers(play, topic, [0])
    play.note = "nothing to abort"
    abort(topic)
    list_offset(play, topic, 0, -1)
