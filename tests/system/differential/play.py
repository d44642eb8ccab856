"""Plays a script to one server, and keeps the replies in a form that can be compared."""

import collections
import itertools
import random
import time
import types

from harness import wait_for
from kafka_client import SERVED, TOPIC_RESOURCE, Client, only
from kafka_codec import NO_ID

Exchange = collections.namedtuple("Exchange", "api version request reply note")
CLOSED = "the connection was closed"
# A coordinator is loading, has no topic yet, or is still completing a transaction.
TRY_AGAIN = {14, 15, 16, 51}
PATIENCE_S = 30
# For people, or about time and the machine.
IGNORED = {"error_message", "batch_index_error_message", "throttle_time_ms", "documentation"}
# A server makes these up. What counts is whether one is set, and which are the same.
MADE_UP = {
    "topic_id": "topic id",
    "member_id": "member",
    "leader": "member",
    "producer_id": "producer",
    "member_epoch": "epoch",
    "group_epoch": "epoch",
    "assignment_epoch": "epoch",
    "cluster_id": "cluster",
    "port": "port",
    "log_dir": "path",
}
# Of these only the sign counts.
MEASURED = {
    "total_bytes",
    "usable_bytes",
    "transaction_start_time_ms",
    "log_append_time_ms",
    "last_timestamp",
}
# What names an item of a list, whose order has no meaning.
KEYS = (
    *("api_key", "resource_type", "resource_name", "name", "topic", "topic_name", "group_id"),
    *("transactional_id", "key", "partition_index", "partition", "partition_id", "index"),
    *("producer_id", "member_id", "topic_id"),
)
ORDERED = {"synonyms", "aborted_transactions"}


def error_codes(value):
    if isinstance(value, list):
        return {code for item in value for code in error_codes(item)}
    if not isinstance(value, types.SimpleNamespace):
        return set()
    found = error_codes(list(vars(value).values()))
    return found | {v for name, v in vars(value).items() if name.endswith("error_code")}


class Play:
    """All names start with the prefix, so the server may hold other tests' topics and groups."""

    def __init__(self, address, prefix, seed):
        self.address = address
        self.prefix = prefix
        self.seed = seed
        self.dice = random.Random(seed)
        self.client = Client(address)
        self.exchanges = []
        self.note = ""  # What is wrong with the next request, where its fields do not show that.
        self.aliases = collections.defaultdict(dict)
        self.decks = collections.defaultdict(list)
        self.serial = itertools.count(1)
        self.barrier = f"barrier-{prefix}"
        self.client.create(self.barrier)

    def close(self):
        self.client.delete(self.barrier)
        self.client.socket.close()

    def name(self):
        return f"{self.prefix}{next(self.serial)}"

    def pick(self, *choices):
        return self.dice.choice(choices)

    def chance(self, probability=0.5):
        return self.dice.random() < probability

    def mostly(self, good, *bad):
        return good if self.chance(0.8) else self.dice.choice(bad)

    def some(self, choices, most=3):
        return self.dice.sample(list(choices), self.dice.randint(1, min(most, len(choices))))

    def version(self, api, lowest=0):
        """Deals the versions from a shuffled deck, so that each soon has its turn."""
        deck = self.decks[api, lowest]
        if not deck:
            deck += range(max(SERVED[api][0], lowest), SERVED[api][1] + 1)
            self.dice.shuffle(deck)
        return deck.pop()

    def ask(self, api, version=None, **fields):
        """Not recorded. Returns None if the server hangs up."""
        deadline = time.monotonic() + PATIENCE_S

        def answered():
            try:
                reply = self.client.call(api, version, **fields)
            except ConnectionError:
                self.client.socket.close()
                self.client = Client(self.address)
                return [None]
            is_final = not error_codes(reply) & TRY_AGAIN or time.monotonic() > deadline
            return is_final and [reply]

        return only(wait_for(answered, api))

    def call(self, api, version=None, *, shown=None, **fields):
        """`shown` picks what to compare out of the reply."""
        version = self.version(api) if version is None else version
        reply = self.ask(api, version, **fields)
        seen = CLOSED if reply is None else self.plain((shown or (lambda r: r))(reply))
        self.exchanges.append(Exchange(api, version, fields, seen, self.note))
        return reply

    def own(self, items, key):
        """Those items of a list of everything that are this play's."""
        return [item for item in items if getattr(item, key).startswith(self.prefix)]

    def plain(self, value, name=""):
        if isinstance(value, types.SimpleNamespace):
            value = vars(value)
        if isinstance(value, dict):
            return {k: self.plain(v, k) for k, v in value.items() if k not in IGNORED}
        if isinstance(value, list):
            items = value if name in ORDERED else sorted(value, key=self.rank)
            return [self.plain(item) for item in items]
        if name in MEASURED:
            return min(value, 1)
        if name in MADE_UP and value not in (None, "", NO_ID, -1, -2):
            if MADE_UP[name] == "epoch":
                return min(value, 1)
            aliases = self.aliases[MADE_UP[name]]
            return aliases.setdefault(value, f"{MADE_UP[name]} #{len(aliases) + 1}")
        return value

    def rank(self, item):
        if not isinstance(item, types.SimpleNamespace):
            return repr(item)
        names = [(key, getattr(item, key)) for key in KEYS if hasattr(item, key)]
        known = [self.aliases[MADE_UP[k]].get(v, "") if k in MADE_UP else v for k, v in names]
        return repr([*known, getattr(item, "error_code", 0)])

    def settle(self):
        """Kafka answers an admin request before it acts. It acts in order, so two changes that
        show one after the other prove that everything before them is in full effect."""
        for _ in range(2):
            value = str(next(self.serial))
            change = [{"name": "flush.ms", "config_operation": 0, "value": value}]
            self.client.alter("IncrementalAlterConfigs", self.barrier, change)
            wait_for(lambda v=value: self.setting(self.barrier, "flush.ms") == v, "a change")

    def setting(self, topic, key):
        return only(self.client.describe_configs(topic, TOPIC_RESOURCE, [key]).configs).value

    def topic(self, partitions=2, configs=None):
        """Creates one, off the record."""
        name = self.name()
        self.client.create(name, partitions, {"retention.ms": -1, **(configs or {})})
        self.topic_id(name)
        return name

    def topic_id(self, topic):
        """One that no topic has, if there is no such topic."""
        found = self.client.describe(topic).topic_id
        found = b"\1" * 16 if found == NO_ID else found
        self.plain(found, "topic_id")
        return found

    def repeat(self, count, *steps):
        for _ in range(count):
            self.dice.choice(steps)()


Difference = collections.namedtuple("Difference", "exchange path kafka ours")


def differences(exchange, kafka, ours, path=""):
    if isinstance(kafka, dict) and isinstance(ours, dict):
        errors = [
            key for key in kafka if str(key).endswith("error_code") and kafka[key] != ours.get(key)
        ]
        for key in errors or dict.fromkeys([*kafka, *ours]):
            yield from differences(exchange, kafka.get(key), ours.get(key), f"{path}.{key}")
    elif isinstance(kafka, list) and isinstance(ours, list) and len(kafka) == len(ours):
        for theirs, mine in zip(kafka, ours, strict=True):
            yield from differences(exchange, theirs, mine, path)
    elif kafka != ours:
        yield Difference(exchange, exchange.api + path, kafka, ours)
