"""Real Kafka and Millrace give the same replies to the same requests, but for what the docs list.

MILLRACE_SEEDS="3 4 5" plays other seeds.
"""

import collections
import os

import pytest
from differential import SCRIPTS
from differential.known import KNOWN, SETTINGS, explain
from differential.play import Play, differences
from harness import ROOT, Broker
from kafka_client import SERVED, versions

SEEDS = [int(seed) for seed in os.environ.get("MILLRACE_SEEDS", "1 2").split()]


@pytest.fixture(scope="module")
def played(kafka, shared_home):
    """For a script and a seed, each request with its differences. Each is played only once."""

    def exchanges(server, script, seed):
        play = Play(server.address, f"{script.__name__}-{seed}-", seed)
        script(play)
        play.close()
        return play.exchanges

    def compare(script, seed):
        if (script, seed) not in results:
            pairs = zip(*(exchanges(s, script, seed) for s in (kafka, broker)), strict=False)
            results[script, seed] = [(a, list(differences(a, a.reply, b.reply))) for a, b in pairs]
        return results[script, seed]

    results = {}
    with Broker(shared_home / "differential", SETTINGS) as broker:
        yield compare
        assert broker.stop() == 0, broker.log()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.__name__)
def test_replies_are_kafkas(played, script, seed):
    """Only the first request that differs is shown, since later ones may follow from it."""
    for number, (exchange, found) in enumerate(played(script, seed)):
        lines = [
            f"{d.path}: Kafka has {d.kafka}, we have {d.ours}" for d in found if not explain(d)
        ]
        assert not lines, "\n".join([f"request {number}: {exchange}", *lines])


def everything(played):
    return [pair for script in SCRIPTS for seed in (1, 2) for pair in played(script, seed)]


def test_the_scripts_send_every_version_that_is_served(played):
    sent = collections.defaultdict(set)
    for exchange, _ in everything(played):
        sent[exchange.api].add(exchange.version)
    assert {(api, v) for api in SERVED for v in versions(api) if v not in sent[api]} == set()


def test_every_known_difference_still_shows_and_is_in_the_docs(played):
    assert set(KNOWN) <= {explain(d) for _, found in everything(played) for d in found}
    page = (ROOT / "docs/kafka-compatibility.md").read_text()
    assert [name for name in KNOWN if f"\n| {name} |" not in page] == []
