"""A cluster in which every server has a machine of its own: an address, a firewall and a disk.

A machine is a network and a mount namespace. The calling thread moves into another network
namespace, which holds the switch, and so do the threads and processes that it then starts. Nothing
touches the host's network or mounts, and all of it vanishes with the processes.
"""

import contextlib
import ctypes
import os
import shutil
import signal

from disks import Ext4, Mounts
from harness import Broker, Controller, ZooKeeper, kafka_jars, run

SUBNET = "10.0.0"
CLONE_NEWNET = 0x40000000
FIREWALL = """
    add table ip wall
    add set ip wall unheard { type ipv4_addr; }
    add chain ip wall input { type filter hook input priority 0; }
    add rule ip wall input ip saddr @unheard drop
"""
# A server that starts during an outage waits it out.
PATIENT = {"zookeeper.connection.timeout.ms": 600_000}


@contextlib.contextmanager
def private_network():
    def call(name, *arguments):
        if ctypes.CDLL(None, use_errno=True)[name](*arguments):
            raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")

    with open("/proc/thread-self/ns/net") as original:
        call("unshare", CLONE_NEWNET)
        try:
            ip([], "link set lo up", "link add switch up type bridge")
            ip([], f"address add {SUBNET}.254/24 dev switch")
            yield
        finally:
            call("setns", original.fileno(), CLONE_NEWNET)


def ip(enter, *commands):
    run(*enter, "ip", "-batch", "-", input="\n".join(commands), text=True)


class Machine(Mounts):
    namespaces = ("--mount", "--net")

    def plug_in(self, number):
        self.host = f"{SUBNET}.{number}"
        self.switch_port = f"port{number}"
        cable = f"type veth peer name eth0 netns {self.pid}"
        ip([], f"link add {self.switch_port} up master switch {cable}")
        ip(self.enter, f"address add {self.host}/24 dev eth0", "link set eth0 up", "link set lo up")
        self.nft(FIREWALL)

    def nft(self, script):
        run(*self.enter, "nft", "-f", "-", input=script, text=True)


class Site:
    """ZooKeeper, two controllers, and brokers 1 to 3 in racks of their own.

    With disk_megabytes, the brokers and ZooKeeper keep their data on disks whose power can be cut.
    """

    def __init__(self, home, broker_settings, controller_settings, disk_megabytes=None):
        self.home = home
        self.broker_settings = PATIENT | broker_settings
        self.controller_settings = PATIENT | controller_settings
        self.disk_megabytes = disk_megabytes
        self.machines, self.disks = {}, {}
        self.cuts = []  # (sender, receiver), once for each fault that holds it.

    def __enter__(self):
        kafka_jars()  # While the network is still there.
        with contextlib.ExitStack() as self.stack:
            self.stack.enter_context(private_network())
            self.zookeeper = self.install(self.make_zookeeper, "zookeeper", 10)
            self.controllers = [
                self.install(self.make_controller, f"controller-{n}", 10 + n) for n in (1, 2)
            ]
            self.brokers = [self.install(self.make_broker, f"broker-{n}", n) for n in (1, 2, 3)]
            self.stack = self.stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stack.close()

    def install(self, make, name, number):
        machine = self.stack.enter_context(Machine(self.home / name / "machine"))
        machine.plug_in(number)
        server = make(self.home / name, machine, number)
        server.host, server.wrapper = machine.host, machine.enter
        self.machines[server] = machine
        data = server.home / "data"
        self.stack.callback(shutil.rmtree, data, ignore_errors=True)
        if self.disk_megabytes and not isinstance(server, Controller):
            self.disks[server] = Ext4(machine, self.disk_megabytes)
            data.symlink_to(self.disks[server].path)
            server.data_dir = self.disks[server].path / "data"
        return self.stack.enter_context(server)

    def make_zookeeper(self, home, machine, _number):
        return ZooKeeper(home, host=machine.host)

    def make_controller(self, home, _machine, _number):
        return Controller(home, self.zookeeper.address, self.controller_settings)

    def make_broker(self, home, _machine, number):
        settings = self.broker_settings | {"broker.rack": f"rack-{number}"}
        return Broker(home, settings, self.zookeeper.address, number)

    @property
    def servers(self):
        return list(self.machines)

    @property
    def bootstrap(self):
        return ",".join(broker.address for broker in self.brokers)

    def data_dir(self, broker):
        return self.machines[broker].reach(broker.data_dir)

    @contextlib.contextmanager
    def severed(self, senders, receivers, one_way=False):
        """Packets between the two groups vanish. Clients still reach every server."""
        cuts = [(sender, receiver) for sender in senders for receiver in receivers]
        if not one_way:
            cuts += [(receiver, sender) for sender, receiver in cuts]
        self.cuts += cuts
        self.load_firewalls(cuts)
        try:
            yield
        finally:
            for cut in cuts:
                self.cuts.remove(cut)
            self.load_firewalls(cuts)

    def isolated(self, *servers):
        return self.severed(servers, [other for other in self.servers if other not in servers])

    def load_firewalls(self, changed):
        for server in {receiver for _, receiver in changed}:
            unheard = {sender.host for sender, receiver in self.cuts if receiver is server}
            adds = [f"add element ip wall unheard {{ {host} }}" for host in unheard]
            self.machines[server].nft("\n".join(["flush set ip wall unheard", *adds, ""]))

    @contextlib.contextmanager
    def powerless(self, *servers):
        """They stop at one instant, fall silent, and lose what was not synced. Start them after."""
        ports = [self.machines[server].switch_port for server in servers]
        for server in servers:
            server.send_signal(signal.SIGSTOP)
        ip([], *(f"link set {port} down" for port in ports))
        for server in servers:
            server.kill()
            if server in self.disks:
                self.disks[server].cut_power()
        yield
        ip([], *(f"link set {port} up" for port in ports))

    def cut_power(self, *servers):
        with self.powerless(*servers):
            pass
