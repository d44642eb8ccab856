"""Committed offsets, and the members of both kinds of group."""

from groups import LONG_MS, subscription
from kafka_codec import NO_ID


def commit(play, group, topic, lowest=0, **member):
    def part(index):
        note = play.mostly(play.pick("", "naïve"), None, "x" * 5000 if index else "x")
        offset = play.mostly(play.dice.randrange(100), -1, -5)
        found = {"partition_index": index, "committed_offset": offset}
        return found | {"committed_leader_epoch": play.pick(-1, 0), "committed_metadata": note}

    names = play.mostly([topic], [topic, play.name()], [play.name()])
    # A commit of nothing but oversized metadata would leave an empty group behind in Kafka.
    indexes = play.pick([0], [0, 1], [0, 9], [9])
    topics = [{"name": name, "partitions": [part(n) for n in indexes]} for name in names]
    version = play.version("OffsetCommit", lowest)
    play.call("OffsetCommit", version, group_id=group, topics=topics, **member)


def fetch_offsets(play, group, topic, stable=False, **member):
    version = play.version("OffsetFetch")
    topics = [{"name": play.mostly(topic, play.name()), "partition_indexes": play.some([0, 1, 9])}]
    topics = None if version >= 2 and play.chance(0.3) else topics
    groups = [{"group_id": group, "topics": topics, **member}]
    play.call(
        "OffsetFetch", version, group_id=group, topics=topics, groups=groups, require_stable=stable
    )


def admin_steps(play, group, topic):
    def named():
        return play.mostly(group, play.name(), "")

    def describe():
        wanted = {"include_authorized_operations": play.chance()}
        play.call("DescribeGroups", groups=[named()], **wanted)
        play.call("ConsumerGroupDescribe", group_ids=[named()], **wanted)

    def list_groups():
        play.call(
            "ListGroups",
            shown=lambda reply: [reply.error_code, *play.own(reply.groups, "group_id")],
            states_filter=play.mostly([], ["Stable"], ["empty", "Dead"], ["nonsense"]),
            types_filter=play.mostly([], ["classic"], ["Consumer"], ["nonsense"]),
        )

    def delete_offsets():
        partitions = [{"partition_index": n} for n in play.some([0, 1, 9])]
        topics = [{"name": play.mostly(topic, play.name()), "partitions": partitions}]
        play.call("OffsetDelete", group_id=named(), topics=topics)

    def delete():
        play.call("DeleteGroups", groups_names=[named()])

    return describe, describe, list_groups, delete_offsets, delete


def offsets(play):
    """A group that only stores offsets."""
    topic, group = play.topic(), play.name()
    play.ask("FindCoordinator", coordinator_keys=[group])

    def store():
        stranger = {"member_id": "stranger", "generation_id_or_member_epoch": 3}
        commit(play, play.mostly(group, play.name()), topic, **play.mostly({}, stranger))

    def read():
        fetch_offsets(play, play.mostly(group, play.name()), topic)

    play.repeat(70, *(store, read) * 3, *admin_steps(play, group, topic))


def classic(play):
    """One member at a time, so that no request waits for another."""
    topic, group = play.topic(), play.name()
    play.ask("FindCoordinator", coordinator_keys=[group])
    me = {"member_id": "", "generation_id": -1, "group_instance_id": None}
    instance = play.pick(None, "static")

    def claim():
        wrong = [{"member_id": "stranger"}, {"generation_id": 99}, {"group_instance_id": "other"}]
        return me | play.mostly({}, *wrong)

    def named():
        return play.mostly(group, group, play.name(), "")

    def join():
        version = play.version("JoinGroup", 5 if instance else 0)
        protocols = [{"name": "range", "metadata": subscription(topic)}]
        fields = {"group_id": group, "protocol_type": "consumer", "protocols": protocols}
        fields |= {"session_timeout_ms": LONG_MS, "rebalance_timeout_ms": LONG_MS}
        fields |= {"member_id": me["member_id"], "group_instance_id": instance}
        if play.chance(0.25):
            wrong = [{"group_id": ""}, {"member_id": "stranger"}, {"session_timeout_ms": 1}]
            wrong += [{"session_timeout_ms": 10**9}, {"protocols": []}, {"protocol_type": ""}]
            play.call("JoinGroup", version, **fields | play.pick(*wrong))
            return
        if instance and play.chance(0.3):
            fields["member_id"] = ""  # It has restarted.
        reply = play.call("JoinGroup", version, **fields)
        if reply.error_code and reply.member_id:
            reply = play.call("JoinGroup", version, **fields | {"member_id": reply.member_id})
        me.update(member_id=reply.member_id, generation_id=reply.generation_id)
        me.update(group_instance_id=instance)

    def sync():
        shares = [{"member_id": me["member_id"], "assignment": play.dice.randbytes(4)}]
        protocol = {
            "protocol_type": "consumer",
            "protocol_name": play.mostly("range", "other", None),
        }
        play.call(
            "SyncGroup",
            group_id=named(),
            assignments=play.mostly(shares, []),
            **claim(),
            **protocol,
        )

    def heartbeat():
        play.call("Heartbeat", group_id=named(), **claim())

    def leave():
        name, who = named(), claim()
        del who["generation_id"]
        version = play.version("LeaveGroup")
        reply = play.call(
            "LeaveGroup", version, group_id=name, member_id=who["member_id"], members=[who]
        )
        if not reply.error_code and not any(member.error_code for member in reply.members):
            me.update(member_id="", generation_id=-1, group_instance_id=None)

    def store():
        who = claim()
        who["generation_id_or_member_epoch"] = who.pop("generation_id")
        commit(play, group, topic, **who)

    def read():
        fetch_offsets(play, group, topic)

    admin = admin_steps(play, group, topic)
    play.repeat(110, *(join, sync, heartbeat, store) * 3, leave, leave, read, *admin)


def consumer(play):
    """The protocol in which the broker assigns. A lone member gets everything from any assignor."""
    topics, group = [play.topic(2), play.topic(3)], play.name()
    play.ask("FindCoordinator", coordinator_keys=[group])
    me = {"epoch": 0, "owned": []}
    instance = play.pick(None, "static")

    def send(**fields):
        fields = {"group_id": group, "member_id": "member", "member_epoch": me["epoch"]} | fields
        play.call("ConsumerGroupHeartbeat", shown=obey, **fields)

    def obey(reply):
        """A broker may repeat an assignment, so what is compared is what the member now holds."""
        if not reply.error_code:
            me["epoch"] = max(reply.member_epoch, 0)
            if reply.assignment:
                me["owned"] = reply.assignment.topic_partitions
            reply.assignment = me["owned"] if me["epoch"] else None
        return reply

    def confirm():
        send(topic_partitions=[vars(item) for item in me["owned"]])

    def joining():
        names = play.some([*topics, play.name()])
        fields = {"member_epoch": 0, "rebalance_timeout_ms": LONG_MS, "topic_partitions": []}
        return fields | {"subscribed_topic_names": names, "instance_id": instance}

    def heartbeat():
        if not me["epoch"]:
            send(**joining())
        elif play.chance(0.3):
            send(subscribed_topic_names=play.some(topics))
            confirm()
        else:
            play.pick(send, confirm)()

    def bad_heartbeat():
        held = [{"topic_id": NO_ID, "partitions": [0]}]
        wrong = [{"group_id": ""}, {"rebalance_timeout_ms": -1}, {"subscribed_topic_names": None}]
        wrong += [{"topic_partitions": held}, {"topic_partitions": None}, {"instance_id": ""}]
        wrong += [{"rack_id": ""}, {"server_assignor": "none"}, {"member_epoch": -3}]
        wrong += [{"member_epoch": 99}, {"member_epoch": 5, "member_id": "stranger"}]
        wrong += [{"member_epoch": 5, "group_id": play.name()}]
        send(**joining() | play.pick(*wrong))

    def leave():
        send(member_epoch=-1)

    def claim():
        return play.mostly(("member", me["epoch"]), ("member", 99), ("stranger", 1), ("", -1))

    def store():
        member, epoch = claim()
        lowest = play.mostly(9, 0)
        commit(
            play, group, topics[0], lowest, member_id=member, generation_id_or_member_epoch=epoch
        )

    def read():
        member, epoch = claim()
        fetch_offsets(play, group, topics[0], member_id=member or None, member_epoch=epoch)

    admin = admin_steps(play, group, topics[0])
    play.repeat(
        80, *(heartbeat,) * 5, bad_heartbeat, bad_heartbeat, leave, store, store, read, *admin
    )
