"""Hosts members that use librdkafka or libmillrace: members.py EVENTS_FILE TOPIC

Each line of standard input is `join NAME LIBRARY SETTING=VALUE...` or `leave NAME`. Members append
what they do to the file, in the words that history.py lists.
"""

import os
import sys
import threading
import time

import confluent_kafka
import libmillrace

COMMIT_SECONDS = 0.3


class Member(threading.Thread):
    def __init__(self, events, name, topic, settings):
        super().__init__(name=name, daemon=True)
        self.events, self.topic, self.settings = events, topic, settings
        self.uncommitted = {}
        self.leaving = False

    def report(self, *words):
        os.write(self.events, (" ".join(map(str, (self.name, *words))) + "\n").encode())

    def run(self):
        try:
            self.open()
            committed = time.monotonic()
            while not self.leaving:
                if record := self.poll():
                    self.report("read", *record)
                    self.uncommitted[record[0]] = record[1] + 1
                if time.monotonic() - committed > COMMIT_SECONDS:
                    self.commit()
                    committed = time.monotonic()
            self.consumer.close()
        except Exception as error:
            self.report("error", repr(error))
        self.report("left")

    def commit(self):
        if self.uncommitted and self.try_commit():
            while self.uncommitted:
                self.report("committed", *self.uncommitted.popitem())

    def notice(self, what, partitions):
        if what == "revoked":
            self.commit()
        for partition in partitions:
            self.uncommitted.pop(partition, None)
        self.report(what, *partitions)


class Librdkafka(Member):
    # A synchronous commit is not retried, so these reach the application.
    LATER = ("REBALANCE_IN_PROGRESS", "NOT_COORDINATOR", "COORDINATOR_NOT_AVAILABLE")

    def open(self):
        def on(what):
            return lambda _, places: self.notice(what, [place.partition for place in places])

        self.consumer = confluent_kafka.Consumer(dict(s.split("=") for s in self.settings))
        callbacks = {"on_assign": on("assigned"), "on_revoke": on("revoked"), "on_lost": on("lost")}
        self.consumer.subscribe([self.topic], **callbacks)

    def poll(self):
        if (message := self.consumer.poll(0.1)) is None:
            return None
        if message.error():
            raise confluent_kafka.KafkaException(message.error())
        return message.partition(), message.offset(), int(message.value())

    def try_commit(self):
        offsets = [confluent_kafka.TopicPartition(self.topic, *u) for u in self.uncommitted.items()]
        try:
            results = self.consumer.commit(offsets=offsets, asynchronous=False)
        except confluent_kafka.KafkaException as error:
            if error.args[0].name() in self.LATER:
                return False
            raise
        return not any(result.error for result in results)


class Libmillrace(Member):
    def open(self):
        self.consumer = libmillrace.Consumer(*self.settings)
        self.consumer.on_rebalance(lambda what, places: self.notice(what, [n for _, n in places]))
        self.consumer.subscribe(self.topic)

    def poll(self):
        record = self.consumer.next(100)
        return record and (record.partition, record.offset, int(record.value))

    def try_commit(self):
        """One that leaves relies on the automatic commit."""
        if not self.leaving:
            self.consumer.commit({(self.topic, n): at for n, at in self.uncommitted.items()})
        return not self.leaving


def main():
    events = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND)
    libraries, members = {"librdkafka": Librdkafka, "libmillrace": Libmillrace}, {}
    for command, name, *words in map(str.split, sys.stdin):
        if command == "leave":
            members.pop(name).leaving = True
        else:
            members[name] = libraries[words[0]](events, name, sys.argv[2], words[1:])
            members[name].start()


if __name__ == "__main__":
    main()
