"""File systems that a test may fill, fail or cut the power to, in a mount namespace of their own.

The namespace lives only as long as the process that holds it, so no mount outlasts the test.
"""

import os
from pathlib import Path

import pytest
from harness import Server, run, wait_for

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to mount or to trace")
WRITES_AND_SYNCS = "pwrite64,pwritev,pwritev2,fdatasync,fsync"


class Mounts(Server):
    namespaces = ("--mount",)

    def command(self):
        return ["unshare", *self.namespaces, "--propagation", "private", "sleep", "infinity"]

    def is_ready(self):
        return Path(f"/proc/{self.pid}/comm").read_text() == "sleep\n"

    @property
    def enter(self):
        """The words that make a command run in the namespace."""
        return ["nsenter", "--target", self.pid, *self.namespaces]

    def run(self, *command):
        run(*self.enter, *command)

    def reach(self, path):
        """The name, from outside, of a path in the namespace."""
        return Path(f"/proc/{self.pid}/root{path}")

    def tmpfs(self, name, megabytes):
        path = self.home / name
        path.mkdir()
        self.run("mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", path)
        return path

    def house(self, broker, path):
        broker.wrapper = self.enter
        broker.data_dir = path / "data"


class Ext4:
    """An image in memory. What was synced is in the image; the rest is only in the page cache."""

    def __init__(self, mounts, megabytes):
        self.mounts = mounts
        self.image = mounts.tmpfs("images", 2 * megabytes) / "disk"
        self.path = mounts.home / "ext4"
        self.path.mkdir()
        eager = "lazy_itable_init=0,lazy_journal_init=0"
        mounts.run("mkfs.ext4", "-q", "-b", 4096, "-E", eager, self.image, f"{megabytes}M")
        self.mount()

    def mount(self):
        self.mounts.run("mount", "-o", "loop,commit=600", self.image, self.path)

    def cut_power(self):
        """Call it once the writer is dead. Unmounting flushes the cache, so copy first."""
        copy = self.image.with_suffix(".copy")
        self.mounts.run("cp", "--sparse=always", self.image, copy)
        self.mounts.run("umount", self.path)
        self.mounts.run("mv", copy, self.image)
        self.mount()


class FailingDisk(Server):
    """While it runs, the given system calls of the broker fail, or stall, on the given file."""

    def __init__(self, broker, path, calls=WRITES_AND_SYNCS, effect="error=EIO"):
        super().__init__(broker.home.with_name(f"strace-{broker.id}"))
        self.wrapper = broker.wrapper
        self.words = ["-f", "-p", broker.pid, "-P", path, "-e", f"trace={calls}"]
        self.words += ["-e", f"inject={calls}:{effect}"]

    def command(self):
        return ["strace", *self.words]

    def wait_ready(self):
        """A busy broker can die of the fault, and strace with it, before we look."""
        wait_for(lambda: "attached" in self.log(), f"strace to attach; see {self.log_path}")
