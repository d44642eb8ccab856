"""ApiVersions, Metadata, DescribeCluster and FindCoordinator, on Kafka and on Millrace alike."""

import os
import struct

import pytest
from harness import wait_for
from kafka_client import SERVED, Client, Error, only, versions
from kafka_codec import NO_ID, api_key, decode_response, encode_request, framed

BAD_NAMES = ["", ".", "..", "a b", "a/b", "../up", "né", "line\nbreak", "x" * 250]


def ranges(response):
    return {api.api_key: (api.min_version, api.max_version) for api in response.api_keys}


def api_versions(client, version=None):
    software = {"client_software_name": "test", "client_software_version": "1.0"}
    return client.call("ApiVersions", version, **software)


@pytest.mark.parametrize("version", versions("ApiVersions"))
def test_api_versions_cover_what_we_test(client, version):
    response = api_versions(client, version)
    assert response.error_code == Error.NONE
    for api, (low, high) in SERVED.items():
        lowest, highest = ranges(response)[api_key(api)]
        assert lowest <= low and high <= highest, api
    # Old librdkafka compresses only if Produce version 0 is listed.
    assert ranges(response)[api_key("Produce")][0] == 0


def test_we_advertise_nothing_that_is_not_tested(standalone):
    tested = {api_key(api): span for api, span in SERVED.items()}
    tested[api_key("Produce")] = (0, SERVED["Produce"][1])
    with Client(standalone.address) as client:
        assert ranges(api_versions(client)) == tested


def test_too_new_api_versions_is_answered_at_version_0(client):
    client.socket.sendall(framed(struct.pack(">hhih", 18, 99, 7, -1) + b"\0from the future"))
    correlation_id, response = decode_response("ApiVersions", 0, client.read_frame())
    assert (correlation_id, response.error_code) == (7, Error.UNSUPPORTED_VERSION)
    lowest, highest = ranges(response)[18]
    assert lowest == 0 and highest >= 4
    assert api_versions(client).error_code == Error.NONE


@pytest.mark.parametrize(("key", "version"), [(3, 99), (3, -1), (0, 2), (1, 3), (999, 0), (-1, 0)])
def test_unserved_request_closes_the_connection(client, key, version):
    client.socket.sendall(framed(struct.pack(">hhih", key, version, 7, -1) + bytes(32)))
    assert client.read_until_closed() == b""


@pytest.mark.parametrize("client_id", [None, "", "ünï"])
def test_any_client_id_will_do(client, client_id):
    client.socket.sendall(encode_request("Metadata", 12, -5, {"topics": []}, client_id))
    correlation_id, response = decode_response("Metadata", 12, client.read_frame())
    assert (correlation_id, len(response.brokers)) == (-5, 1)


def test_unknown_tagged_fields_are_skipped(client, topic):
    client.create(topic)
    topics = [{"name": topic, "tags": {40: b"inner"}}]
    response = client.call("Metadata", topics=topics, tags={9: b"", 300: bytes(200)})
    assert only(response.topics).name == topic


def test_request_may_arrive_a_byte_at_a_time(client):
    for byte in client.encode("Metadata", topics=[]):
        client.socket.sendall(bytes([byte]))
    assert len(client.receive().brokers) == 1


@pytest.mark.parametrize("version", versions("Metadata"))
def test_metadata_describes_broker_and_partitions(either, client, topic, version):
    client.create(topic, 3)
    response = client.call("Metadata", version, topics=[{"name": topic}])
    broker, found = only(response.brokers), only(response.topics)
    assert (f"{broker.host}:{broker.port}", broker.rack) == (either.address, None)
    assert response.controller_id == (broker.node_id if version >= 1 else -1)
    assert bool(response.cluster_id) == (version >= 2)
    assert response.error_code == Error.NONE
    assert response.cluster_authorized_operations == found.topic_authorized_operations == -(2**31)
    assert (found.error_code, found.name, found.is_internal) == (Error.NONE, topic, False)
    assert found.topic_id == (client.topic_id(topic) if version >= 10 else NO_ID)
    assert sorted(p.partition_index for p in found.partitions) == [0, 1, 2]
    for partition in found.partitions:
        assert (partition.error_code, partition.leader_id) == (Error.NONE, broker.node_id)
        assert partition.replica_nodes == partition.isr_nodes == [broker.node_id]
        assert partition.offline_replicas == []
        assert (partition.leader_epoch >= 0) == (version >= 7)


@pytest.mark.parametrize("version", versions("Metadata"))
def test_metadata_tells_all_topics_from_none(client, topic, version):
    def listed(topics):
        return [t.name for t in client.call("Metadata", version, topics=topics).topics]

    client.create(topic)
    if version == 0:
        assert topic in listed([])
    else:
        assert topic in listed(None)
        assert listed([]) == []


@pytest.mark.parametrize("version", versions("Metadata", 12))
def test_metadata_finds_a_topic_by_id(client, topic, version):
    def find(topic_id):
        topics = [{"name": None, "topic_id": topic_id}]
        return only(client.call("Metadata", version, topics=topics).topics)

    client.create(topic)
    found = find(client.topic_id(topic))
    assert (found.error_code, found.name, len(found.partitions)) == (Error.NONE, topic, 1)
    unknown = os.urandom(16)
    missing = find(unknown)
    assert (missing.error_code, missing.name) == (Error.UNKNOWN_TOPIC_ID, None)
    assert missing.topic_id == unknown


def test_metadata_lists_a_repeated_topic_once(client, topic):
    client.create(topic)
    assert only(client.call("Metadata", topics=[{"name": topic}] * 3).topics).name == topic


@pytest.mark.parametrize("version", [0, 3, 4, 13])
def test_metadata_creates_a_topic(client, topic, version):
    client.describe(topic, version, create=True)
    assert len(wait_for(lambda: client.describe(topic).partitions, "the topic")) == 1


def test_metadata_creates_nothing_when_told_not_to(client, topic):
    missing = client.describe(topic)
    assert (missing.error_code, missing.partitions) == (Error.UNKNOWN_TOPIC_OR_PARTITION, [])
    assert client.try_create(topic).error_code == Error.NONE


@pytest.mark.parametrize("create", [True, False])
def test_metadata_refuses_bad_names(client, create):
    for name in BAD_NAMES:
        found = client.describe(name, create=create)
        assert (found.error_code, found.name) == (Error.INVALID_TOPIC, name)


@pytest.mark.parametrize("version", versions("DescribeCluster"))
def test_describe_cluster_agrees_with_metadata(either, client, version):
    metadata = client.call("Metadata", topics=[])
    response = client.call("DescribeCluster", version)
    broker = only(response.brokers)
    assert (response.error_code, response.endpoint_type) == (Error.NONE, 1)
    assert response.cluster_id == metadata.cluster_id
    assert response.controller_id == broker.broker_id == only(metadata.brokers).node_id
    assert f"{broker.host}:{broker.port}" == either.address
    assert (broker.rack, broker.is_fenced) == (None, False)


def test_describe_cluster_does_not_list_controllers(client):
    response = client.call("DescribeCluster", endpoint_type=2)
    assert response.error_code == Error.MISMATCHED_ENDPOINT_TYPE


@pytest.mark.parametrize("version", versions("FindCoordinator"))
def test_find_coordinator_names_the_broker_or_says_there_is_none(either, client, version):
    """Kafka has none until its offsets topic is ready. We have none while we have no groups."""
    response = client.call("FindCoordinator", version, key="a", coordinator_keys=["a", "b"])
    assert [c.key for c in response.coordinators] == (["a", "b"] if version >= 4 else [])
    for answer in response.coordinators or [response]:
        if answer.error_code == Error.NONE:
            assert f"{answer.host}:{answer.port}" == either.address
        else:
            assert (answer.error_code, answer.node_id) == (Error.COORDINATOR_NOT_AVAILABLE, -1)
