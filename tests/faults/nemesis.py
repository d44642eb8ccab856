"""The faults of a mixed run. Each is a context manager: entering causes it, and leaving heals it.

Those that destroy nothing overlap freely. Those that destroy data stay within the promise: one
disk at a time, and only while the other two hold everything.
"""

import collections
import contextlib
import os
import shutil
import signal
import time

from disks import FailingDisk
from harness import run
from replicas import flip, paused

fault = contextlib.contextmanager
LONGEST_HOLD_SECONDS = 4  # Well past every timeout of a run's settings.


class Nemesis:
    def __init__(self, site, load, dice, say):
        self.site, self.load, self.dice, self.say = site, load, dice, say
        self.counts = collections.Counter()
        # Since the cluster last settled. A consumer reports an outage of 30 s as an error.
        self.held_seconds = 0
        # Each fault that may overlap with others, and the servers of which it takes one.
        self.targets = {
            self.kill: site.brokers,
            self.sigterm: site.brokers,
            self.pause: site.brokers,
            self.power_cut: site.brokers,
            self.failed_sync: site.brokers,
            self.stalled_disk: site.brokers,
            self.full_disk: site.brokers,
            self.isolate: site.brokers,
            self.partition: site.brokers,
            self.one_way_partition: site.brokers,
            self.controller_outage: site.controllers,
            self.zookeeper_outage: [site.zookeeper],
        }
        self.alone = [self.power_cut_all, self.rot, self.wipe]

    def run(self, seconds):
        """Deals every kind of fault in a shuffled order, again and again, and at least once."""
        deadline = time.monotonic() + seconds
        kinds = [*self.targets, *self.alone]
        deck = []
        while time.monotonic() < deadline or len(self.counts) < len(kinds):
            deck = deck or self.dice.sample(kinds, len(kinds))
            if deck[-1] in self.alone:
                self.settle()
                self.play_alone(deck.pop())
            else:
                self.play_together(deck)
                # Otherwise the next faults strike in mid-recovery.
                if self.dice.random() < 0.4 or self.held_seconds > LONGEST_HOLD_SECONDS * 1.5:
                    self.settle()
        self.settle()

    def note(self, kind, *servers):
        self.counts[kind.__name__] += 1
        self.say(kind.__name__.replace("_", " "), *(server.home.name for server in servers))

    def hold(self):
        seconds = LONGEST_HOLD_SECONDS * self.dice.random() ** 1.5
        self.held_seconds += seconds
        time.sleep(seconds)

    def play_alone(self, kind):
        self.note(kind)
        with kind():
            self.hold()
        self.settle()

    def play_together(self, deck):
        self.assert_running()
        taken = []
        with contextlib.ExitStack() as faults:
            for _ in range(self.dice.choice((1, 2, 2, 3))):
                choices = self.targets.get(deck[-1], ()) if deck else ()
                if not (free := [server for server in choices if server not in taken]):
                    break
                kind = deck.pop()
                taken.append(self.dice.choice(free))
                self.note(kind, taken[-1])
                faults.enter_context(kind(taken[-1]))
                self.hold()
        self.say("healed")

    def assert_running(self):
        for server in self.site.servers:
            if not server.running:
                name, status = server.home.name, server.wait()
                raise AssertionError(f"{name} exited with {status}:\n{server.log()[-1000:]}")

    def settle(self):
        """Until every broker says that every replica is in sync, and records flow."""
        for server in self.site.servers:
            server.wait_ready()
        for broker in self.site.brokers:
            for partition in self.load.partitions:
                partition.wait(broker, in_sync=self.site.brokers)
        self.load.wait_for_progress()
        self.held_seconds = 0
        self.assert_running()

    @fault
    def kill(self, server):
        server.kill()
        yield
        server.launch()

    @fault
    def sigterm(self, server):
        # One that has only just been launched has no handler yet.
        expected = (0,) if "ready on" in server.log() else (0, -signal.SIGTERM)
        assert (status := server.stop()) in expected, f"{server.home.name} stopped with {status}"
        yield
        server.launch()

    def pause(self, server):
        return paused(server)

    @fault
    def power_cut(self, *servers):
        with self.site.powerless(*servers):
            yield
        for server in servers:
            server.launch()

    def power_cut_all(self):
        return self.power_cut(*self.site.servers)

    @fault
    def failed_sync(self, broker):
        with FailingDisk(broker, broker.data_dir / "journal") as disk:
            yield
        if "INJECTED" in disk.log():
            assert broker.wait() != 0, f"{broker.home.name} took a failed sync for a clean stop"
        broker.kill()
        broker.launch()

    def stalled_disk(self, broker):
        return FailingDisk(broker, broker.data_dir / "journal", effect="delay_enter=600s")

    @fault
    def full_disk(self, broker):
        ballast = self.site.data_dir(broker).with_name("ballast")
        # It fails, and keeps what it got.
        run("fallocate", "--length", f"{self.site.disk_megabytes}M", ballast, check=False)
        assert shutil.disk_usage(ballast).free == 0
        yield
        ballast.unlink()
        run("sync", ballast.parent)  # Or the next power cut brings it back.

    def isolate(self, server):
        return self.site.isolated(server)

    def partition(self, server, one_way=False):
        others = [other for other in self.site.servers if other is not server]
        sides = [[server], self.dice.sample(others, self.dice.randint(1, len(others) - 1))]
        self.dice.shuffle(sides)
        senders, receivers = (", ".join(s.home.name for s in side) for side in sides)
        self.say(f"  {senders} {'->' if one_way else '<->'} {receivers}")
        return self.site.severed(*sides, one_way)

    def one_way_partition(self, server):
        return self.partition(server, one_way=True)

    @fault
    def controller_outage(self, controller):
        """Of one controller or both, so that it often strikes the active one."""
        harm = self.dice.choice((self.kill, self.sigterm, self.pause, self.isolate))
        struck = self.dice.choice(([controller], self.site.controllers))
        self.say(f"  {harm.__name__}", *(server.home.name for server in struck))
        with contextlib.ExitStack() as faults:
            for server in struck:
                faults.enter_context(harm(server))
            yield

    def zookeeper_outage(self, zookeeper):
        harm = self.dice.choice((self.kill, self.pause, self.isolate, self.power_cut))
        self.say(f"  {harm.__name__}")
        return harm(zookeeper)

    @fault
    def wipe(self):
        broker = self.dice.choice(self.site.brokers)
        self.say(f"  {broker.home.name}")
        with self.kill(broker):
            shutil.rmtree(self.site.data_dir(broker))
            yield

    @fault
    def rot(self):
        broker = self.dice.choice(self.site.brokers)
        partition = self.dice.choice(self.load.partitions)
        harm = self.dice.choice(("flip", "zero", "cut", "delete"))
        which, where = self.dice.random(), self.dice.random()
        with self.sigterm(broker):
            segments = partition.segments(self.site.data_dir(broker))
            segments = [segment for segment in segments if segment.stat().st_size]
            segment = segments[int(which * len(segments))]
            size = segment.stat().st_size
            position = int(where * size)
            self.say(
                f"  {harm} {broker.home.name}'s {partition.index}/{segment.name} at {position}"
            )
            if harm == "flip":
                flip(segment, position)
            elif harm == "delete":
                segment.unlink()
            else:
                os.truncate(segment, position)
                os.truncate(segment, size if harm == "zero" else position)
            run("sync", "--file-system", segment.parent)
            yield
        # Rot in an old segment shows only when that is read, and must be gone before the next.
        partition.values(broker, *self.site.brokers)
