"""Troubles that a cluster with default settings must sit through without moving a leader."""

import concurrent.futures
import contextlib
import os
import time

from harness import CLI, Server, run, wait_for
from replicas import paused

PAUSE_SECONDS = 1
LONGEST_GAP_SECONDS = 3  # Without a new record in some partition, while the servers are away.


class Hog(Server):
    def __init__(self, home, *words):
        super().__init__(home)
        self.words = words

    def command(self):
        return self.words

    def is_ready(self):
        return True


def busy(site, load, seconds, dice, say):
    """Saturated cores and disk, and one server after another paused for a second."""
    ballast = site.home / "ballast"
    rewrite = ("shred", "--iterations", 10**9, "--size", "256M", ballast)  # It syncs each pass.
    with contextlib.ExitStack() as hogs:
        ballast.touch()
        hogs.callback(ballast.unlink)
        running = [hogs.enter_context(Hog(site.home / "hogs", *rewrite))]
        for _ in range(2 * len(os.sched_getaffinity(0))):
            running.append(hogs.enter_context(Hog(site.home / "hogs", "sha256sum", "/dev/zero")))
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            server = dice.choice(site.servers)
            say("pause", server.home.name)
            with paused(server):
                time.sleep(PAUSE_SECONDS)
            load.wait_for_progress()
            time.sleep(dice.uniform(0, 3))
        assert all(hog.running for hog in running), running[0].log()


def outage(servers, site, load, seconds, say):
    def create_topic(name):
        command = ("topics", "create", name, "--if-not-exists", "-b", site.bootstrap)
        return run(CLI, *command, check=False, text=True)

    def keep_serving(duration):
        deadline = time.monotonic() + duration
        while time.monotonic() < deadline:
            load.wait_for_progress(LONGEST_GAP_SECONDS)

    say("kill", *(server.home.name for server in servers))
    for server in servers:
        server.kill()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        serving = pool.submit(keep_serving, seconds)
        refusal = create_topic("meanwhile")
        say("an admin call says:", refusal.stderr.strip())
        serving.result()
    assert refusal.returncode and "controller" in refusal.stderr.lower(), refusal
    say("start them again")
    for server in servers:
        server.start()
    wait_for(lambda: create_topic("afterwards").returncode == 0, "admin calls to work again")
    keep_serving(10)  # Longer than a new controller gives brokers to find it.


def zookeeper(site, load, seconds, _dice, say):
    outage([site.zookeeper], site, load, seconds, say)


def controllers(site, load, seconds, _dice, say):
    outage(site.controllers, site, load, seconds, say)


# Each trouble, and for how many minutes by default.
TROUBLES = {"busy": (busy, 5), "zookeeper": (zookeeper, 2), "controllers": (controllers, 2)}


def sit_through(trouble, site, load, *arguments):
    def leaderships():
        states = [partition.state(site.brokers[0]) for partition in load.partitions]
        return [(state.leader_id, state.leader_epoch) for state in states]

    load.wait_for_progress()
    before = leaderships()
    trouble(site, load, *arguments)
    load.wait_for_progress()
    assert leaderships() == before, f"(leader, epoch) went from {before} to {leaderships()}"
