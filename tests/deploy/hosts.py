"""Three servers that boot systemd and answer ssh, on a private network, and Ansible beside them."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import roots
from faults.site import Machine, private_network
from harness import run, wait_for

ANSIBLE = roots.TOP / "deploy/ansible"


class Guest:
    """A root's first process, with every namespace its own. It ends with the `with` block."""

    def __init__(self, home, number, layers, binds=None):
        self.home, self.number = home, number
        self.root = roots.Root(home / "root", layers, binds)
        self.stack = contextlib.ExitStack()

    def __enter__(self):
        self.machine = self.stack.enter_context(Machine(self.home / "machine"))
        self.machine.plug_in(self.number)
        self.address = self.machine.host
        return self

    def __exit__(self, *_):
        self.stack.close()

    def start(self, *words, before=()):
        command = self.root.command(*words, namespaces=("--uts", "--ipc", "--cgroup"))
        with (self.home / "console").open("a") as console:
            self.process = subprocess.Popen(
                [str(word) for word in (*before, *self.machine.enter, *command)],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
            )
        self.stack.callback(self.stop, signal.SIGKILL)

        def has_entered():
            assert self.process.poll() is None, self.console()
            with contextlib.suppress(OSError):
                return self.pid and b"container=" in Path(f"/proc/{self.pid}/environ").read_bytes()

        wait_for(has_entered, "the root to be entered")

    @property
    def pid(self):
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text()
        return int(children) if children else None

    def stop(self, how):
        if self.process.poll() is None and self.pid:
            os.kill(self.pid, how)
        return self.process.wait(120)

    def console(self):
        return (self.home / "console").read_text()

    def run(self, *words, **options):
        enter = "nsenter", "--all", "--target", self.pid, "env", "-i", f"PATH={roots.PATH}"
        return run(*enter, *words, text=True, **options)

    def sh(self, script):
        return self.run("bash", "-euc", script).stdout


class Host(Guest):
    def boot(self, key):
        mount = run("findmnt", "-nfo", "TARGET", "-t", "cgroup2", text=True).stdout.strip()
        self.cgroup = Path(mount) / f"millrace-{os.getpid()}-{self.number}"
        self.cgroup.mkdir()
        self.stack.callback(self.remove_cgroup)
        self.root.write("/root/.ssh/authorized_keys", key)
        self.root.write("/etc/hostname", f"host{self.number}\n")
        self.root.write("/etc/hosts", f"127.0.0.1 localhost\n127.0.1.1 host{self.number}\n")
        self.start_init()

    def start_init(self):
        join = "sh", "-c", 'echo $$ >"$0" && exec "$@"', self.cgroup / "cgroup.procs"
        self.start("/sbin/init", before=join)

    def is_up(self):
        return self.run("systemctl", "is-active", "ssh", check=False).returncode == 0

    def remove_cgroup(self):
        events = self.cgroup / "cgroup.events"
        wait_for(lambda: "populated 0" in events.read_text(), "the host's processes to end")
        for directory, _, _ in os.walk(self.cgroup, topdown=False):
            os.rmdir(directory)

    def unit(self, name, field):
        return self.sh(f"systemctl show --value -p {field} millrace-{name}").strip()


class Fleet:
    """The hosts of the example inventory."""

    def __init__(self, home, layers):
        self.home, self.layers = home, layers

    def __enter__(self):
        run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", self.home / "key")
        with contextlib.ExitStack() as stack:
            stack.enter_context(private_network())
            self.hosts = [
                stack.enter_context(Host(self.home / f"host{n}", n, self.layers)) for n in (1, 2, 3)
            ]
            for host in self.hosts:
                host.boot((self.home / "key.pub").read_text())
            wait_for(lambda: all(host.is_up() for host in self.hosts), "the hosts to boot")
            self.stack = stack.pop_all()
        self.bootstrap = ",".join(f"{host.address}:9092" for host in self.hosts)
        return self

    def __exit__(self, failure, *_):
        with self.stack:
            for host in self.hosts if failure else ():
                print(host.sh("journalctl | grep -E 'millrace|java' | tail -n 40"))

    def play(self, playbook, *arguments):
        """Returns how many tasks changed something."""
        ssh = (
            f"-F none -i {self.home}/key -o UserKnownHostsFile={self.home}/known_hosts "
            "-o StrictHostKeyChecking=accept-new -o ControlMaster=auto -o ControlPersist=60"
        )
        env = os.environ | {"ANSIBLE_HOME": str(self.home), "ANSIBLE_SSH_ARGS": ssh}
        env |= {"ANSIBLE_SSH_CONTROL_PATH_DIR": str(self.home), "LC_ALL": "C.UTF-8"}
        command = "ansible-playbook", "-i", ANSIBLE / "inventory.example.yml", ANSIBLE / playbook
        began = time.monotonic()
        done = run(*command, *arguments, env=env, text=True, check=False, timeout=roots.PATIENCE)
        if done.returncode:
            raise PlayFailed(done.stdout[-5000:] + done.stderr)
        changed = sum(map(int, re.findall(r" changed=(\d+)", done.stdout)))
        print(f"\n{playbook}: {changed} changes in {time.monotonic() - began:.0f} s", end=" ")
        return changed

    def starts(self, *units):
        """A value for each unit on each host, which is new after every start."""
        return {host.unit(unit, "InvocationID") for host in self.hosts for unit in units}


class PlayFailed(Exception):
    pass
