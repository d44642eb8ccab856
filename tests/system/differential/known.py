"""Where Millrace answers otherwise on purpose. docs/kafka-compatibility.md gives the reasons, in
rows that start with these names."""

from groups import SHORT_SESSIONS

# What makes our broker like the tests' Kafka.
SETTINGS = {"log.retention.ms": -1, "offsets.topic.num.partitions": 2, **SHORT_SESSIONS}
ADMIN = {
    "CreateTopics",
    "CreatePartitions",
    "DeleteTopics",
    "AlterConfigs",
    "IncrementalAlterConfigs",
}
# Kafka's error and ours, for requests that deserve both.
TWO_FAULTS = {
    "Produce": [(3, 21), (76, 21)],
    "DescribeProducers": [(17, 3)],
    "DeleteTopics": [(3, 42)],
    "IncrementalAlterConfigs": [(40, 3)],
    "OffsetCommit": [(3, refusal) for refusal in (22, 25, 27, 35, 69, 82, 113)],
    "TxnOffsetCommit": [(3, refusal) for refusal in (22, 25, 47, 48, 49, 120)],
}


def has_repeats(d):
    names = [topic["name"] for topic in d.exchange.request.get("topics", ())]
    return d.exchange.api in ADMIN and len(set(names)) < len(names)


KNOWN = {
    "Client's name": lambda d: d.path == "ApiVersions.error_code" and (d.kafka, d.ours) == (42, 0),
    "Automatic creation": lambda d: (
        d.path == "Metadata.topics.error_code"
        and d.exchange.request["allow_auto_topic_creation"]
        and (d.kafka, d.ours) == (3, 0)
    ),
    "Repeated topic": lambda d: isinstance(d.ours, list) and has_repeats(d),
    "Two faults": lambda d: (d.kafka, d.ours) in TWO_FAULTS.get(d.exchange.api, ()),
    "Rights to a missing group": lambda d: (
        d.path.endswith(".groups.authorized_operations") and d.kafka == -(2**31)
    ),
    "Leaving a missing group": lambda d: (
        d.path == "LeaveGroup.error_code" and (d.kafka, d.ours) == (0, 25)
    ),
    "Forced abort": lambda d: d.exchange.note == "forced" and d.path.endswith(".coordinator_epoch"),
    "Needless marker": lambda d: d.exchange.note == "nothing to abort",
    "Unreadable batch": lambda d: d.exchange.api == "Produce" and (d.kafka, d.ours) == (-1, 87),
    "Sloppy batch": lambda d: d.exchange.note in ("trailing bytes", "repeated offset"),
    "Extra setting": lambda d: d.path.endswith(".sync.before.ack"),
    "Origin of a default": lambda d: (
        ".synonyms" in d.path or d.path.endswith("min.insync.replicas.config_source")
    ),
    "Refused write": lambda d: d.path.endswith("responses.log_start_offset") and d.ours == -1,
    "Repeated batch": lambda d: d.path.endswith(".log_append_time_ms") and d.ours == -1,
}


def explain(difference):
    return next((name for name, fits in KNOWN.items() if fits(difference)), None)
