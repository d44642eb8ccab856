"""A cluster, a writer, and a group for each kind of consumer, which all meet the same events."""

import collections
import contextlib
import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from groups import SHORT_SESSIONS, find_coordinator
from harness import ROOT, Cluster, java_program, wait_for
from harness.process import DIE_WITH_PARENT
from kafka_client import Client
from libmillrace import Admin, Producer

from .history import History

TOPIC = "churn"
PARTITIONS = 24
HOSTS = 5  # At most. Each needs a JVM.
WRITE_SECONDS = 0.005
SESSION_MS = 6000
PATIENCE = 20  # How many sessions a wait may last.
HEARTBEAT_MS = 300
SESSION = "session.timeout.ms={}"
CLASSIC = f"{SESSION} heartbeat.interval.ms={HEARTBEAT_MS}"
MANUAL = "enable.auto.commit=false"
ASSIGNOR = "partition.assignment.strategy=org.apache.kafka.clients.consumer"
# The library, and its settings.
KINDS = {
    "java-eager": ("java", f"{MANUAL} {CLASSIC} {ASSIGNOR}.RangeAssignor"),
    "java-cooperative": ("java", f"{MANUAL} {CLASSIC} {ASSIGNOR}.CooperativeStickyAssignor"),
    "java-kip-848": ("java", f"{MANUAL} group.protocol=consumer"),
    # Connected to every broker, it has one to ask for the next coordinator within a short session.
    "librdkafka": ("librdkafka", f"{MANUAL} {CLASSIC} enable.sparse.connections=false"),
    "libmillrace": ("libmillrace", f"{SESSION} auto.commit.interval.ms=100"),
}
BROKER = SHORT_SESSIONS | {
    "offsets.topic.num.partitions": 1,  # So that one kill takes every group's coordinator.
    "group.consumer.heartbeat.interval.ms": HEARTBEAT_MS,
}


class Host:
    """A JVM, a Python process or both, with a thread for each member. They die together."""

    def __init__(self, story, name):
        self.story, self.name = story, name
        self.processes = {}

    def tell(self, library, *words):
        is_java = library == "java"
        if is_java not in self.processes:
            program = [sys.executable, "-m", "churn.members"]
            if is_java:
                program = java_program(Path(__file__).with_name("Members.java"))
            with (self.story.home / f"host-{self.name}.log").open("ab") as log:
                self.processes[is_java] = subprocess.Popen(
                    [*DIE_WITH_PARENT, *program, self.story.events_path, TOPIC],
                    env=os.environ | {"PYTHONPATH": f"{ROOT}/tests:{ROOT}/tests/system"},
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    text=True,
                )
        print(*words, file=self.processes[is_java].stdin, flush=True)

    def freeze(self):
        for process in self.processes.values():
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def kill(self):
        for process in self.processes.values():
            process.kill()
            process.communicate()
        self.processes = {}


class Story(contextlib.ExitStack):
    """A seat has one member in each group. Member KIND/7 of the group KIND has seat 7.

    All hosts append to one file, a line at a write, so its order is the order of events.
    """

    def __init__(self, home, zookeeper, kinds, seed, session_ms=SESSION_MS):
        super().__init__()
        self.home, self.dice = home, random.Random(seed)
        self.session_ms = session_ms
        settings = BROKER | {"group.consumer.session.timeout.ms": session_ms}
        self.cluster = Cluster(home, zookeeper, settings)
        self.bootstrap = "bootstrap.servers=" + ",".join(b.address for b in self.cluster.brokers)
        self.events_path = home / "events"
        self.events = {kind: [] for kind in kinds}
        self.histories = {kind: History() for kind in kinds}
        self.seats, self.leavers = {}, {}  # The host of each.
        self.numbers = itertools.count()
        self.unread, self.written = "", 0
        self.began = time.monotonic()

    def run(self, members, rounds):
        """Returns the violations of each group that has any."""
        self.callback(self.remove_data)
        self.enter_context(self.cluster)
        self.diary = self.enter_context(self.events_path.open("a", buffering=1))
        self.reader = self.enter_context(self.events_path.open())
        self.hosts = [Host(self, n) for n in range(min(HOSTS, members // 2))]
        for host in self.hosts:
            self.callback(host.kill)
        admin = self.enter_context(Admin(self.bootstrap))
        wait_for(lambda: len(admin.brokers()) == 3, "three brokers")
        admin.create(TOPIC, PARTITIONS)
        stuck, done = None, threading.Event()
        with ThreadPoolExecutor(1) as pool:
            writer = pool.submit(self.write, done)
            try:
                self.churn(members, rounds)
                done.set()
                writer.result()
                self.wait_until_read(dict(enumerate(admin.offsets(TOPIC))))
                assert all(server.running for server in self.cluster.servers), "a server exited"
            except TimeoutError as error:
                stuck = str(error)
            finally:
                done.set()
        return self.judge(stuck)

    def remove_data(self):
        for broker in self.cluster.brokers:
            shutil.rmtree(broker.data_dir, ignore_errors=True)

    def say(self, text):
        print(f"{time.monotonic() - self.began:6.1f} s  {text}", flush=True)

    def write(self, done):
        with Producer(self.bootstrap) as producer:
            while not done.wait(WRITE_SECONDS):
                producer.send(TOPIC, b"%d" % self.written, partition=self.written % PARTITIONS)
                self.written += 1

    def churn(self, members, rounds):
        """Every other event strikes a group that has settled, and the rest strike a rebalance."""
        self.grow(len(self.hosts))
        self.settle()
        self.grow(members)
        for _ in range(rounds):
            events = [self.leave, self.kill_host, self.kill_coordinator, self.kill_coordinator]
            self.dice.shuffle(events)
            for first, second in zip(events[::2], events[1::2], strict=True):
                self.settle()
                first()
                self.grow(members)
                time.sleep(self.dice.uniform(0, 2 * HEARTBEAT_MS / 1000))
                second()
            self.grow(members)
        self.settle()

    def grow(self, members):
        if len(self.seats) < members:
            self.say(f"{members - len(self.seats)} members join")
        while len(self.seats) < members:
            loads = collections.Counter(self.seats.values())
            seat, host = next(self.numbers), min(self.hosts, key=loads.__getitem__)
            self.seats[seat] = host
            for kind in self.histories:
                library, settings = KINDS[kind]
                common = f"{self.bootstrap} group.id={kind} auto.offset.reset=earliest"
                own = settings.format(self.session_ms)
                host.tell(library, "join", f"{kind}/{seat}", library, common, own)

    def leave(self):
        seats = self.dice.sample(sorted(self.seats), max(1, len(self.seats) // 4))
        self.say(f"members {seats} leave")
        hosts = [self.seats.pop(seat) for seat in seats]
        for (seat, host), kind in itertools.product(zip(seats, hosts, strict=True), self.histories):
            host.tell(KINDS[kind][0], "leave", f"{kind}/{seat}")
        self.leavers |= dict(zip(seats, hosts, strict=True))

    def kill_host(self):
        """It is frozen first, so that its end is on record before anybody can know of it."""
        host = self.dice.choice(self.hosts)
        seats = [seat for seat, at in (self.seats | self.leavers).items() if at is host]
        self.say(f"members {[seat for seat in seats if seat in self.seats]} are killed")
        host.freeze()
        for seat, kind in itertools.product(seats, self.histories):
            print(f"{kind}/{seat} killed", file=self.diary)
        host.kill()
        self.seats = {seat: at for seat, at in self.seats.items() if at is not host}

    def kill_coordinator(self):
        """It stays down until another has taken over."""
        wait_for(self.is_in_sync, "every replica to be in sync")
        node_id = find_coordinator(self.cluster.address, "any").node_id
        [victim] = [broker for broker in self.cluster.brokers if broker.id == node_id]
        other = next(broker for broker in self.cluster.brokers if broker is not victim)
        self.say(f"the coordinator, broker {node_id}, is killed")
        victim.kill()
        wait_for(lambda: find_coordinator(other.address, "any").node_id != node_id, "a successor")
        victim.start()

    def is_in_sync(self):
        with Client(self.cluster.address) as client:
            topics = client.call("Metadata", topics=None).topics
        return all(len(p.isr_nodes) == 3 for topic in topics for p in topic.partitions)

    def catch_up(self):
        *lines, self.unread = (self.unread + self.reader.read()).split("\n")
        for event in map(str.split, lines):
            kind = event[0].partition("/")[0]
            self.events[kind].append(event)
            self.histories[kind].add(*event)

    def wait(self, condition, what):
        """Until it holds for each group's name and history."""

        def holds():
            self.catch_up()
            if any(history.counts["error"] for history in self.histories.values()):
                raise TimeoutError(f"a member failed, so there is no use in waiting for {what}")
            return all(itertools.starmap(condition, self.histories.items()))

        try:
            wait_for(holds, what, timeout=PATIENCE * self.session_ms / 1000)
        except TimeoutError as error:
            late = {k: h.owners for k, h in self.histories.items() if not condition(k, h)}
            raise TimeoutError(f"{error}; the owners are {late}") from None

    def wait_until_read(self, ends):
        def has_read(_, history):
            return all(history.ends[n] >= end for n, end in ends.items())

        self.wait(has_read, "every partition to be read")

    def settle(self):
        def is_settled(kind, history):
            have_left = history.gone >= {f"{kind}/{seat}" for seat in self.leavers}
            members = [f"{kind}/{seat}" for seat in self.seats]
            return have_left and history.is_balanced(members, PARTITIONS)

        self.wait(is_settled, f"{len(self.seats)} members to have even shares")
        self.leavers = {}
        self.wait_until_read(dict.fromkeys(range(PARTITIONS), self.written // PARTITIONS + 1))
        self.say(f"{len(self.seats)} members have even shares, and all partitions flow")

    def judge(self, stuck):
        verdicts = {}
        for kind, history in self.histories.items():
            counts = history.counts
            self.say(
                f"{kind}: {self.written} records, {counts['read']} reads, "
                f"{counts['assigned']} assignments, {counts['committed']} offsets committed"
            )
            found = history.violations(0 if stuck else self.written)
            if found := found | ({"stuck": [stuck]} if stuck else {}):
                verdicts[kind] = found
            for name, cases in found.items():
                print(f"{kind}: {name}, {len(cases)} times:", *cases[:5], sep="\n    ")
        return verdicts
