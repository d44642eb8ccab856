"""What the servers tell systemd, and take from their cgroup."""

import os
import select
import socket
from pathlib import Path

import pytest
from disks import Mounts, needs_root
from harness import CLI, Broker, Controller, run, wait_for


@pytest.fixture
def supervise(cleanup):
    """Launches a server as a unit of Type=notify would, and returns the socket for its notices."""

    def launch(server):
        name = f"millrace-notify-{os.getpid()}-{server.port}"
        notices = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        notices.bind(f"\0{name}")
        notices.settimeout(60)
        server.wrapper = ["env", f"NOTIFY_SOCKET=@{name}"]
        cleanup.callback(server.kill)
        server.launch()
        return notices

    return launch


def test_servers_say_when_they_are_ready_and_stopping(supervise, tmp_path, chroot):
    broker = Broker(tmp_path / "broker", None, chroot, 1)
    notices = {broker: supervise(broker)}
    wait_for(lambda: "waiting for a controller" in broker.log(), "the broker to wait")
    assert not select.select([notices[broker]], [], [], 0)[0]
    for name in ("active", "standby"):
        controller = Controller(tmp_path / name, chroot)
        notices[controller] = supervise(controller)
    for server, heard in notices.items():
        assert heard.recv(100) == b"READY=1"
        socket.create_connection((server.host, server.port)).close()
    for server, heard in notices.items():
        assert server.stop() == 0
        assert heard.recv(100) == b"STOPPING=1"


def test_broker_that_restarts_itself_is_not_taken_for_stopping(supervise, tmp_path, chroot):
    supervise(Controller(tmp_path / "controller", chroot))
    leader, follower = [Broker(tmp_path / f"b{n}", None, chroot, n) for n in (1, 2)]
    notices = supervise(leader)
    assert notices.recv(100) == supervise(follower).recv(100) == b"READY=1"
    run(CLI, "topics", "create", "t", "--replica-assignment", "1:2", "-b", leader.address)
    run(CLI, "produce", "t", "-b", leader.address, input=b"x" * 1000)
    with next(leader.data_dir.glob("logs/*/*.log")).open("r+b") as segment:
        segment.write(b"\xff" * 30)
    run(CLI, "consume", "t", "--from-beginning", "-e", "-b", leader.address, check=False)
    assert [notices.recv(100), notices.recv(100)] == [b"RELOADING=1", b"READY=1"]
    assert leader.running


@needs_root
def test_request_budget_follows_the_cgroup(own_broker, tmp_path, cleanup):
    """The limit is a file laid over the real hierarchy, which stays as it is."""
    mounts = cleanup.enter_context(Mounts(tmp_path / "mounts"))
    for point in run("findmnt", "-nlo", "TARGET", "-t", "cgroup,cgroup2", text=True).stdout.split():
        mounts.run("mount", "-t", "tmpfs", "tmpfs", point)
        mounts.reach(Path(point, "memory.max")).write_text(f"{80 << 20}\n")
        mounts.reach(Path(point, "memory.stat")).write_text(f"hierarchical_memory_limit {80 << 20}")
    own_broker.wrapper = mounts.enter
    get = ["configs", "get", "--broker", 0, "queued.max.request.bytes"]
    assert int(run(CLI, *get, "-b", own_broker.start().address).stdout) == 10 << 20
