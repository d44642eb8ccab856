"""Seeded scripts of requests, good and bad, to play to real Kafka and to Millrace.

A script takes a Play. It draws every choice from the play's dice, and takes from replies only the
ids that a server makes up, so both servers get the same requests.
"""

from . import cluster, groups, logs, transactions

SCRIPTS = [
    cluster.discovery,
    cluster.topics,
    cluster.settings,
    logs.records,
    logs.malformed,
    logs.sequences,
    groups.offsets,
    groups.classic,
    groups.consumer,
    transactions.transactions,
]
