"""The topic and config calls, on Kafka and on Millrace alike."""

import os

import pytest
from batches import batch
from harness import wait_for
from kafka_client import BROKER_RESOURCE, Error, config_list, only, versions
from kafka_codec import NO_ID
from test_kafka_metadata import BAD_NAMES

FROM_TOPIC, FROM_DEFAULT = 1, 5
INT_TYPE = 3
SET, DELETE, APPEND, SUBTRACT = range(4)
LIMIT, DEFAULT_LIMIT = "max.message.bytes", "1048588"
STAMP = "message.timestamp.type"
BAD_CONFIGS = [{"no.such.setting": 1}, {LIMIT: "many"}, {LIMIT: -1}, {STAMP: "Sometimes"}]


def broker_id(client):
    return only(client.call("Metadata", topics=[]).brokers).node_id


def grow(client, topic, count, version=None, assignments=None, **fields):
    topics = [{"name": topic, "count": count, "assignments": assignments}]
    response = client.call("CreatePartitions", version, topics=topics, timeout_ms=30000, **fields)
    return only(response.results)


def change(client, topic, operation, name, value=None, **options):
    configs = [{"name": name, "config_operation": operation, "value": value}]
    return client.alter("IncrementalAlterConfigs", topic, configs, **options)


def wait_for_config(client, topic, name, value):
    wait_for(lambda: client.config(topic, name) == value, f"{name} to become {value}")


def assert_refused(result, error):
    assert result.error_code == error, result
    assert result.error_message


@pytest.mark.parametrize("version", versions("CreateTopics"))
def test_create_topic(client, topic, version):
    result = client.try_create(topic, 3, {LIMIT: 5000}, version)
    assert (result.name, result.error_code, result.error_message) == (topic, Error.NONE, None)
    client.wait_for_partitions(topic, 3)
    assert client.config(topic, LIMIT) == "5000"
    if version >= 5:
        assert (result.num_partitions, result.replication_factor) == (3, 1)
        configs = {c.name: (c.value, c.config_source) for c in result.configs}
        assert configs[LIMIT] == ("5000", FROM_TOPIC)
        assert configs[STAMP] == ("CreateTime", FROM_DEFAULT)
    if version >= 7:
        assert result.topic_id == client.topic_id(topic) != NO_ID
    assert_refused(client.try_create(topic, version=version), Error.TOPIC_ALREADY_EXISTS)


def test_create_with_the_brokers_defaults(client, topic):
    result = client.try_create(topic, -1, replication_factor=-1)
    assert (result.error_code, result.num_partitions, result.replication_factor) == (0, 1, 1)


def test_create_with_the_longest_name(client, topic):
    name = topic.ljust(249, "X")
    client.create(name)
    assert client.append(name, batch(b"a")) == 0


def test_create_with_an_assignment(client, topic):
    def create(placement, partitions=-1):
        assignments = [{"partition_index": n, "broker_ids": ids} for n, ids in placement.items()]
        return client.try_create(topic, partitions, replication_factor=-1, assignments=assignments)

    us = broker_id(client)
    for placement in ({0: [99]}, {0: [us, us]}, {0: []}, {1: [us]}):
        assert_refused(create(placement), Error.INVALID_REPLICA_ASSIGNMENT)
    assert_refused(create({0: [us]}, partitions=1), Error.INVALID_REQUEST)
    assert create({1: [us], 0: [us]}).num_partitions == 2


def test_bad_create_is_refused_and_leaves_nothing(client, topic):
    for name in BAD_NAMES:
        assert_refused(client.try_create(name), Error.INVALID_TOPIC)
    for count in (0, -2):
        assert_refused(client.try_create(topic, count), Error.INVALID_PARTITIONS)
    for factor in (0, -2, 2):
        result = client.try_create(topic, replication_factor=factor)
        assert_refused(result, Error.INVALID_REPLICATION_FACTOR)
    for configs in BAD_CONFIGS:
        assert_refused(client.try_create(topic, configs=configs), Error.INVALID_CONFIG)
    assert client.try_create(topic, 2**31 - 1).error_code != Error.NONE
    assert client.try_create(topic).error_code == Error.NONE


def test_create_judges_each_topic_alone(client, topic):
    names = [topic, "bad name", f"{topic}-twice", f"{topic}-twice"]
    topics = [{"name": name, "num_partitions": 1, "replication_factor": 1} for name in names]
    results = {(r.name, r.error_code) for r in client.call("CreateTopics", topics=topics).topics}
    errors = [Error.NONE, Error.INVALID_TOPIC, Error.INVALID_REQUEST, Error.INVALID_REQUEST]
    assert results == set(zip(names, errors, strict=True))


def test_validate_only_changes_nothing(client, topic):
    entry = {"name": topic, "num_partitions": 2, "replication_factor": 1}
    result = only(client.call("CreateTopics", topics=[entry], validate_only=True).topics)
    assert (result.error_code, result.num_partitions) == (Error.NONE, 2)
    client.create(topic)
    assert grow(client, topic, 9, validate_only=True).error_code == Error.NONE
    assert change(client, topic, SET, LIMIT, "1", validate_only=True).error_code == Error.NONE
    result = client.alter("AlterConfigs", topic, config_list({LIMIT: 2}), validate_only=True)
    assert result.error_code == Error.NONE
    assert grow(client, topic, 2).error_code == Error.NONE
    client.wait_for_partitions(topic, 2)
    assert client.config(topic, LIMIT) == DEFAULT_LIMIT


@pytest.mark.parametrize("version", versions("DeleteTopics"))
def test_deleted_topic_comes_back_new_and_empty(client, topic, version):
    client.create(topic, configs={LIMIT: 5000})
    client.append(topic, batch(b"old"))
    old_id = client.topic_id(topic)
    result = client.delete(topic, version)
    assert (result.name, result.error_code) == (topic, Error.NONE)
    client.wait_for_partitions(topic, 0)
    assert client.delete(topic, version).error_code == Error.UNKNOWN_TOPIC_OR_PARTITION
    client.create(topic)
    assert client.topic_id(topic) != old_id
    assert client.config(topic, LIMIT) == DEFAULT_LIMIT
    assert client.append(topic, batch(b"new")) == 0
    assert client.values(topic) == [b"new"]


def test_delete_by_id(client, topic):
    def delete(**entry):
        return only(client.call("DeleteTopics", topics=[entry], timeout_ms=30000).responses)

    client.create(topic)
    topic_id = client.topic_id(topic)
    assert delete(topic_id=os.urandom(16)).error_code == Error.UNKNOWN_TOPIC_ID
    assert delete().error_code == Error.INVALID_REQUEST
    assert delete(name=topic, topic_id=topic_id).error_code == Error.INVALID_REQUEST
    result = delete(topic_id=topic_id)
    assert (result.error_code, result.name, result.topic_id) == (Error.NONE, topic, topic_id)
    client.wait_for_partitions(topic, 0)


@pytest.mark.parametrize("version", versions("CreatePartitions"))
def test_grown_topic_keeps_its_records(client, topic, version):
    client.create(topic)
    client.append(topic, batch(b"old"))
    result = grow(client, topic, 3, version)
    assert (result.name, result.error_code) == (topic, Error.NONE)
    client.wait_for_partitions(topic, 3)
    assert client.append(topic, batch(b"new"), partition=2) == 0
    assert client.values(topic) == [b"old"]


def test_bad_growth_is_refused(client, topic):
    assert grow(client, topic, 2).error_code == Error.UNKNOWN_TOPIC_OR_PARTITION
    client.create(topic, 2)
    for count in (2, 1, -1):
        assert_refused(grow(client, topic, count), Error.INVALID_PARTITIONS)
    here = {"broker_ids": [broker_id(client)]}
    for assignments in ([here, here], [{"broker_ids": [99]}]):
        result = grow(client, topic, 3, assignments=assignments)
        assert_refused(result, Error.INVALID_REPLICA_ASSIGNMENT)
    assert grow(client, topic, 3, assignments=[here]).error_code == Error.NONE


@pytest.mark.parametrize("version", versions("DescribeConfigs"))
def test_describe_topic_configs(client, topic, version):
    client.create(topic, configs={LIMIT: 5000})
    result = client.describe_configs(topic, version=version)
    assert (result.error_code, result.resource_name, result.resource_type) == (0, topic, 2)
    configs = {config.name: config for config in result.configs}
    limit, stamp = configs[LIMIT], configs[STAMP]
    assert (limit.value, limit.config_source) == ("5000", FROM_TOPIC)
    assert (stamp.value, stamp.config_source) == ("CreateTime", FROM_DEFAULT)
    assert (limit.read_only, limit.is_sensitive, limit.synonyms) == (False, False, [])
    assert limit.config_type == (INT_TYPE if version >= 3 else 0)
    assert configs["cleanup.policy"].value == "delete"


def test_describe_chosen_configs_in_full(client, topic):
    client.create(topic, configs={LIMIT: 5000})
    options = {"include_synonyms": True, "include_documentation": True}
    limit = only(client.describe_configs(topic, keys=[LIMIT, "no.such.key"], **options).configs)
    assert limit.documentation
    first = limit.synonyms[0]
    assert (first.name, first.value, first.source) == (LIMIT, "5000", FROM_TOPIC)


def test_describe_broker_configs(client):
    result = client.describe_configs(str(broker_id(client)), BROKER_RESOURCE)
    configs = {config.name: config.value for config in result.configs}
    assert (configs["message.max.bytes"], configs["num.partitions"]) == (DEFAULT_LIMIT, "1")
    assert client.describe_configs("99", BROKER_RESOURCE).error_code == Error.INVALID_REQUEST


def test_configs_of_a_missing_topic(client, topic):
    unknown = Error.UNKNOWN_TOPIC_OR_PARTITION
    assert client.describe_configs(topic).error_code == unknown
    assert client.alter("AlterConfigs", topic, config_list({LIMIT: 1})).error_code == unknown
    assert change(client, topic, SET, LIMIT, "1").error_code == unknown


@pytest.mark.parametrize("version", versions("AlterConfigs"))
def test_alter_configs_replaces_them_all(client, topic, version):
    client.create(topic, configs={STAMP: "LogAppendTime"})
    result = client.alter("AlterConfigs", topic, config_list({LIMIT: 500}), version)
    assert (result.error_code, result.resource_name, result.resource_type) == (0, topic, 2)
    wait_for_config(client, topic, LIMIT, "500")
    assert client.config(topic, STAMP) == "CreateTime"


@pytest.mark.parametrize("version", versions("IncrementalAlterConfigs"))
def test_incremental_alter_touches_only_what_it_names(client, topic, version):
    def wait_for_produce(error):
        wait_for(lambda: client.produce(topic, batch(bytes(600))).error_code == error, error.name)

    client.create(topic, configs={STAMP: "LogAppendTime"})
    assert change(client, topic, SET, LIMIT, "500", version=version).error_code == Error.NONE
    wait_for_produce(Error.MESSAGE_TOO_LARGE)
    assert change(client, topic, DELETE, LIMIT, version=version).error_code == Error.NONE
    wait_for_produce(Error.NONE)
    assert client.config(topic, STAMP) == "LogAppendTime"


def test_append_and_subtract_work_on_lists_alone(client, topic):
    client.create(topic)
    assert_refused(change(client, topic, APPEND, LIMIT, "1"), Error.INVALID_CONFIG)
    assert change(client, topic, APPEND, "cleanup.policy", "compact").error_code == Error.NONE
    wait_for_config(client, topic, "cleanup.policy", "delete,compact")
    assert change(client, topic, SUBTRACT, "cleanup.policy", "delete").error_code == Error.NONE
    wait_for_config(client, topic, "cleanup.policy", "compact")


@pytest.mark.parametrize("api", ["AlterConfigs", "IncrementalAlterConfigs"])
def test_one_bad_config_refuses_the_whole_change(client, topic, api):
    client.create(topic)
    for bad in BAD_CONFIGS:
        result = client.alter(api, topic, config_list({"retention.ms": 12345, **bad}))
        assert_refused(result, Error.INVALID_CONFIG)
    assert client.config(topic, "retention.ms") != "12345"
