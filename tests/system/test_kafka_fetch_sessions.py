"""Fetch sessions, on Kafka and on Millrace alike."""

import pytest
from batches import batch
from kafka_client import Client, Error


class Session:
    def __init__(self, client, topic, version):
        self.client, self.topic, self.version = client, topic, version
        self.id = self.epoch = 0

    def send(self, offsets=None, forget=(), **fields):
        request = self.client.fetch_request(self.topic, offsets or {}, **fields)
        if not offsets:
            request["topics"] = []
        if forget:
            request["forgotten_topics_data"] = [
                {"topic": self.topic, "topic_id": self.topic_id, "partitions": list(forget)}
            ]
        self.client.send(
            "Fetch", self.version, **request, session_id=self.id, session_epoch=self.epoch
        )

    def receive(self):
        """The partitions that the response names, and whether each has records."""
        response = self.client.receive()
        assert response.error_code == Error.NONE
        assert response.session_id and self.id in (0, response.session_id)
        self.id, self.epoch = response.session_id, self.epoch + 1
        self.results = {p.partition_index: p for t in response.responses for p in t.partitions}
        return {index: bool(result.records) for index, result in self.results.items()}

    def fetch(self, *arguments, **fields):
        self.send(*arguments, **fields)
        return self.receive()


@pytest.fixture(params=[7, 18])
def session(request, client, topic):
    """Over three empty partitions."""
    client.create(topic, 3)
    opened = Session(client, topic, request.param)
    opened.topic_id = client.topic_id(topic)
    assert opened.fetch({0: 0, 1: 0, 2: 0}) == {0: False, 1: False, 2: False}
    return opened


@pytest.fixture
def write(either, topic):
    with Client(either.address) as producer:
        yield lambda partition: producer.append(topic, batch(b"x" * 100), partition)


def test_only_partitions_with_news_are_named(session, write):
    assert session.fetch() == {}
    write(1)
    assert session.fetch() == {1: True}
    assert session.fetch() == {1: True}  # The client has not moved on.
    assert session.fetch({1: 1}) == {}
    assert session.fetch({1: 0}) == {1: True}


def test_long_poll_is_woken_by_a_partition_that_it_does_not_name(session, write):
    session.send(min_bytes=1, max_wait_ms=60_000)
    write(2)
    assert session.receive() == {2: True}


def test_long_poll_gathers_until_it_has_enough(session, write):
    session.send(min_bytes=2 * len(batch(b"x" * 100)), max_wait_ms=60_000)
    write(0)
    write(2)
    assert session.receive() == {0: True, 2: True}


def test_forgotten_partition_is_silent_until_it_is_asked_for_again(session, write):
    assert session.fetch(forget=[0]) == {}
    write(0)
    assert session.fetch() == {}
    assert session.fetch({0: 0}) == {0: True}


def test_small_responses_serve_each_partition_in_turn(session, write):
    for partition in (0, 1, 2):
        write(partition)
    served = [index for _ in range(3) for index, has in session.fetch(max_bytes=1).items() if has]
    assert sorted(served) == [0, 1, 2]


def test_error_is_repeated_until_it_is_mended(session):
    for offsets in ({1: 99}, None):
        assert session.fetch(offsets) == {1: False}
        assert session.results[1].error_code == Error.OFFSET_OUT_OF_RANGE
    assert session.fetch({1: 0}) == {1: False}
    assert session.results[1].error_code == Error.NONE


def test_fetch_out_of_turn_is_refused_and_a_final_one_ends_the_session(session, client):
    def error_of(epoch):
        request = {"topics": [], "session_id": session.id, "session_epoch": epoch, "max_wait_ms": 0}
        return client.call("Fetch", session.version, **request).error_code

    assert error_of(5) == Error.INVALID_FETCH_SESSION_EPOCH
    assert [error_of(1), error_of(-1)] == [Error.NONE, Error.NONE]
    assert error_of(2) == Error.FETCH_SESSION_ID_NOT_FOUND


def test_name_that_no_topic_can_have_gets_no_session(standalone):
    with Client(standalone.address) as client:
        for length, has_session in ((249, True), (250, False)):
            topics = [{"topic": "x" * length, "partitions": [{"partition": 0}]}]
            response = client.call("Fetch", 7, topics=topics, session_epoch=0, max_wait_ms=0)
            assert bool(response.session_id) == has_session
