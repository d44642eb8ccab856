"""Finding brokers, and managing topics and settings."""

from kafka_client import BROKER_RESOURCE, SERVED, TOPIC_RESOURCE, config_list, only
from kafka_codec import NO_ID, api_key

GROUP_RESOURCE = 32
BAD_NAMES = ("", ".", "..", "a b", "é", "x" * 250)
GOOD_SETTINGS = [
    ("cleanup.policy", "compact"),
    ("cleanup.policy", "compact,delete"),
    ("cleanup.policy", "delete"),
    ("retention.ms", "-1"),
    ("retention.ms", " 86400000 "),
    ("retention.bytes", "1000000000"),
    ("segment.bytes", "52428800"),
    ("min.compaction.lag.ms", "5"),
    ("message.timestamp.type", "LogAppendTime"),
    ("min.insync.replicas", "1"),
    ("min.cleanable.dirty.ratio", "0.25"),
    ("unclean.leader.election.enable", "TRUE"),
    ("compression.type", "producer"),
    ("leader.replication.throttled.replicas", "0:1,1:2"),
]
BAD_SETTINGS = [
    ("no.such.setting", "1"),
    ("log.retention.ms", "1"),
    ("retention.ms", "soon"),
    ("retention.ms", "-2"),
    ("retention.ms", ""),
    ("cleanup.policy", "shred"),
    ("segment.bytes", "10"),
    ("min.insync.replicas", "0"),
    ("min.cleanable.dirty.ratio", "2"),
    ("preallocate", "yes"),
    ("compression.type", "zip"),
    ("follower.replication.throttled.replicas", "one"),
]
GROUP_SETTINGS = [
    ("consumer.session.timeout.ms", "50000"),
    ("consumer.heartbeat.interval.ms", "6000"),
]


def discovery(play):
    topic, keys = play.topic(3), {api_key(api) for api in SERVED}

    def versions():
        def shown(reply):
            lowest = {api.api_key: api.min_version for api in reply.api_keys if api.api_key in keys}
            return {"error_code": reply.error_code, "lowest": lowest}

        name = play.mostly("millrace-test", "", "a b", "-a")
        play.call(
            "ApiVersions", shown=shown, client_software_name=name, client_software_version="1"
        )

    def cluster():
        play.call(
            "DescribeCluster",
            include_cluster_authorized_operations=play.chance(),
            endpoint_type=play.mostly(1, 0, 2, 3),
            include_fenced_brokers=play.chance(),
        )

    def coordinator():
        names = play.some([play.name(), play.name(), "", "é " * 200])
        kind = play.mostly(play.pick(0, 1), 3, -1)
        play.call("FindCoordinator", key=names[0], coordinator_keys=names, key_type=kind)

    def partitions(key):
        names = play.some([topic, play.name()])
        return [{key[0]: name, key[1]: play.some([0, 1, 2, 9, -1])} for name in names]

    def elect():
        topics = partitions(("topic", "partitions"))
        play.call("ElectLeaders", election_type=play.pick(0, 1), topic_partitions=topics)

    def log_dirs():
        def shown(reply):
            only(reply.results).topics = play.own(only(reply.results).topics, "name")
            return reply

        topics = play.pick(None, [], partitions(("topic", "partitions")))
        play.call("DescribeLogDirs", shown=shown, topics=topics)

    def move():
        here = only(play.ask("DescribeLogDirs", topics=[]).results).log_dir
        path, topics = play.mostly(here, "/nowhere", ""), partitions(("name", "partitions"))
        play.call("AlterReplicaLogDirs", dirs=[{"path": path, "topics": topics}])

    def reassignments():
        topics = play.pick(None, partitions(("name", "partition_indexes")))
        play.call("ListPartitionReassignments", topics=topics)

    def acls():
        anything = {"resource_type_filter": 1, "pattern_type_filter": 1}
        anything |= {"operation": 1, "permission_type": 1}
        rule = {"resource_type": 2, "resource_name": topic, "principal": "User:a", "host": "*"}
        play.call("DescribeAcls", **anything)
        play.call("CreateAcls", creations=[rule | {"operation": 3, "permission_type": 3}] * 2)
        play.call("DeleteAcls", filters=[anything])

    play.repeat(90, versions, cluster, coordinator, elect, log_dirs, move, reassignments, acls)
    for version in range(3):
        play.call("Produce", version)


def some_settings(play, bad=BAD_SETTINGS):
    settings = dict(play.some(GOOD_SETTINGS))
    return settings | dict([play.pick(*bad)] if play.chance(0.25) else [])


def topics(play):
    names = [play.name() for _ in range(3)] + [f"{play.prefix}a.b", f"{play.prefix}a_b"]

    def name():
        return play.mostly(play.pick(*names), *BAD_NAMES)

    def several(make):
        return [make() for _ in range(play.pick(1, 1, 1, 2))]

    def change(api, **fields):
        def shown(reply):  # The settings have a script of their own.
            for result in getattr(reply, "topics", ()):
                result.configs = bool(result.configs)
            return reply

        play.call(api, shown=shown, timeout_ms=30000, **fields)
        play.settle()

    def new_topic():
        spec = {"name": name(), "num_partitions": play.mostly(play.pick(1, 3, -1), 0, -2)}
        spec["replication_factor"] = play.mostly(play.pick(1, -1), 0, 2, -2)
        if play.chance(0.25):
            places = play.mostly({0: [0], 1: [0]}, {1: [0]}, {0: [7]}, {0: [0, 0]}, {0: []})
            spec["assignments"] = [{"partition_index": n, "broker_ids": places[n]} for n in places]
            spec |= play.mostly({"num_partitions": -1, "replication_factor": -1}, {})
        return spec | {"configs": config_list(some_settings(play) if play.chance(0.3) else {})}

    def create():
        specs = several(new_topic)
        if {spec["name"] for spec in specs} == set(names[-2:]):
            del specs[1]  # Kafka misses that these two collide if they come together.
        change("CreateTopics", topics=specs, validate_only=play.chance(0.15))

    def grow():
        def one():
            places = play.mostly(None, [{"broker_ids": [0]}], [{"broker_ids": [7]}])
            return {"name": name(), "count": play.pick(0, 1, 2, 4, 5), "assignments": places}

        change("CreatePartitions", topics=several(one), validate_only=play.chance(0.15))

    def delete():
        doomed, way = several(name), play.mostly(play.pick("name", "id"), "both", "neither")
        by_id, by_name = way in ("id", "both"), way in ("name", "both")
        specs = [
            {"name": n if by_name else None, "topic_id": play.topic_id(n) if by_id else NO_ID}
            for n in doomed
        ]
        change("DeleteTopics", topic_names=doomed, topics=specs)

    def metadata():
        def shown(reply):
            reply.topics = play.own(reply.topics, "name") if wants_all else reply.topics
            return reply

        version, asked = play.version("Metadata"), play.some([*names, *BAD_NAMES[1:]])
        specs = [{"name": name} for name in asked]
        if version >= 12 and play.chance():
            specs = [{"name": None, "topic_id": play.topic_id(name)} for name in asked]
        if wants_all := play.chance(0.2):
            specs = None if version else []
        elif version < 4:  # These create what is missing, and Kafka does not wait for that.
            specs = [{"name": standing}]
        play.call(
            "Metadata",
            version,
            shown=shown,
            topics=specs,
            allow_auto_topic_creation=False,
            include_cluster_authorized_operations=play.chance(),
            include_topic_authorized_operations=play.chance(),
        )

    def page():
        asked = play.some([*names, standing, "a b"], 5)
        cursor = {
            "topic_name": play.mostly(asked[0], "other"),
            "partition_index": play.pick(0, 1, -1),
        }
        play.call(
            "DescribeTopicPartitions",
            topics=[{"name": name} for name in asked],
            response_partition_limit=play.pick(2000, 1, 3, 0),
            cursor=play.pick(None, cursor),
        )

    standing = play.topic(3)
    play.repeat(70, create, create, grow, delete, metadata, metadata, page)
    play.call("Metadata", 12, topics=[{"name": play.name()}], allow_auto_topic_creation=True)


def settings(play):
    topic, group = play.topic(), play.name()

    def resource():
        good = play.pick((TOPIC_RESOURCE, topic), (TOPIC_RESOURCE, topic), (GROUP_RESOURCE, group))
        bad = (TOPIC_RESOURCE, play.name()), (TOPIC_RESOURCE, "a b"), (GROUP_RESOURCE, "")
        kind, name = play.mostly(good, *bad, (BROKER_RESOURCE, "7"), (BROKER_RESOURCE, "x"))
        return {"resource_type": kind, "resource_name": name}

    def describe(target=None):
        def shown(reply):
            for result in reply.results:
                result.configs = {config.name: config for config in result.configs}
            return reply

        target = target or resource()
        keys = play.pick(None, ["cleanup.policy", "retention.ms", "no.such.setting"])
        if target["resource_type"] == GROUP_RESOURCE:
            keys = list(dict(GROUP_SETTINGS))
        play.call(
            "DescribeConfigs",
            shown=shown,
            resources=[target | {"configuration_keys": keys}],
            include_synonyms=play.chance(),
            include_documentation=play.chance(),
        )

    def alter(api):
        target = resource()
        configs = config_list(some_settings(play))
        if target["resource_type"] == GROUP_RESOURCE:
            configs = config_list(dict([play.mostly(play.pick(*GROUP_SETTINGS), ("x", "1"))]))
        if play.chance(0.1):
            configs = play.pick(configs * 2, [{"name": configs[0]["name"], "value": None}])
        if api == "IncrementalAlterConfigs":
            configs = [
                c | {"config_operation": play.mostly(play.pick(0, 0, 1), 2, 3)} for c in configs
            ]
        # Kafka never answers the older request if it names a resource twice.
        copies = play.mostly(1, 1, 2) if api == "IncrementalAlterConfigs" else 1
        resources = [target | {"configs": configs}] * copies
        play.call(api, resources=resources, validate_only=play.chance(0.15))
        play.settle()
        describe(target)

    def resources():
        def shown(reply):
            own = play.own(reply.config_resources, "resource_name")
            brokers = [r for r in reply.config_resources if r.resource_type == BROKER_RESOURCE]
            return {"error_code": reply.error_code, "resources": own + brokers}

        kinds = play.pick([], play.some([2, 4, 16, 32]), [2, 3])
        play.call("ListConfigResources", shown=shown, resource_types=kinds)

    incremental = (lambda: alter("IncrementalAlterConfigs"),) * 2
    play.repeat(35, describe, resources, lambda: alter("AlterConfigs"), *incremental)
