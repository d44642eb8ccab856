"""Does with a compose file what Docker would, using namespaces. Debian's ZooKeeper stands in for
a ZooKeeper image."""

import contextlib
import json
import shlex
import shutil

import roots
import yaml
from faults.site import SUBNET, ip, private_network
from harness import run, wait_for
from harness.zookeeper import CLASS_PATH
from hosts import Guest

# As for a published port: a connection to localhost goes to the container.
FORWARDING = """
    add table ip ports
    add chain ip ports out { type nat hook output priority -100; }
    add chain ip ports back { type nat hook postrouting priority 100; }
    add rule ip ports back oifname switch ip saddr 127.0.0.1 masquerade
"""


def build_image(source, draft):
    """Runs the Dockerfile over the debootstrap root. Leaves its files and its config in draft."""
    store = draft / "store"

    def buildah(*words):
        where = "--root", store / "root", "--runroot", store / "run"
        done = run("buildah", *where, *words, cwd=source, text=True, timeout=roots.PATIENCE)
        return done.stdout.strip()

    empty = buildah("from", "scratch")
    buildah("add", empty, roots.base()[0], "/")
    buildah("config", "--env", f"PATH={roots.PATH}", empty)
    buildah("commit", "--format", "docker", empty, "debian:bookworm-slim")
    how = "--isolation", "chroot", "--pull-never", "--format", "docker"
    buildah("build", *how, "-f", "deploy/docker/Dockerfile", "-t", "millrace", ".")
    config = json.loads(buildah("inspect", "--type", "image", "millrace"))["Docker"]["config"]
    (draft / "config.json").write_text(json.dumps(config))
    run("cp", "-a", buildah("mount", buildah("from", "--pull-never", "millrace")), draft / "files")
    buildah("rm", "--all")
    run("umount", "--recursive", store / "root/overlay", check=False)
    shutil.rmtree(store)


class Container(Guest):
    def __init__(self, home, number, image, service):
        self.service = service
        self.config = json.loads((image / "config.json").read_text())
        self.volumes = {}
        for volume in service.get("volumes", []):
            name, inside = volume.split(":")[:2]
            self.volumes[inside] = home / name
            home.mkdir(exist_ok=True)
            run("cp", "-a", f"{image}/files{inside}", home / name)
        super().__init__(home, number, [image / "files"], self.volumes)

    def as_configured(self, *words):
        user = self.config["User"]
        variables = [f"{key}={value}" for key, value in self.service["environment"].items()]
        become = "setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"
        return *become, "env", *self.config["Env"], *variables, *words

    def main(self):
        command = shlex.split(self.service.get("command", "")) or self.config["Cmd"]
        return self.as_configured(*self.config["Entrypoint"], *command)

    def up(self):
        self.start(*self.main())

    def health(self):
        """The status of the image's own health check."""
        assert self.process.poll() is None, self.console()
        _, *command = self.config["Healthcheck"]["Test"]
        return self.run(*self.as_configured(*command), check=False).returncode


class ZooKeeperStandIn(Guest):
    def up(self):
        main = "org.apache.zookeeper.server.ZooKeeperServerMain"
        flags = "-Xmx128m", "-XX:TieredStopAtLevel=1", "-Dzookeeper.admin.enableServer=false"
        self.start("java", *flags, "-cp", CLASS_PATH, main, 2181, "/var/lib/zookeeper", 2000)


@contextlib.contextmanager
def compose(home, image, file):
    """Starts all services at once, and yields Millrace's by name when they are healthy."""
    services = yaml.safe_load(run("docker-compose", "-f", file, "config").stdout)["services"]
    names = "".join(f"{SUBNET}.{n} {name}\n" for n, name in enumerate(services, 1))
    java, ours, guests = roots.server_with_java(), {}, {}
    with contextlib.ExitStack() as stack:
        stack.enter_context(private_network())
        run("sh", "-c", "echo 1 >/proc/sys/net/ipv4/conf/switch/route_localnet")
        run("nft", "-f", "-", input=FORWARDING, text=True)
        for number, (name, service) in enumerate(services.items(), 1):
            if service["image"] == "millrace":
                guest = ours[name] = Container(home / name, number, image, service)
            else:
                guest = ZooKeeperStandIn(home / name, number, java)
            guests[name] = stack.enter_context(guest)
            ip(guest.machine.enter, f"route add default via {SUBNET}.254")
            guest.root.write("/etc/hosts", f"127.0.0.1 localhost\n{names}")
            guest.root.write("/etc/resolv.conf", "")
            for port in service.get("ports", []):
                publish(port, guest)
            guest.up()
        try:
            wait_for(lambda: all(c.health() == 0 for c in ours.values()), "healthy containers")
            yield ours
        except BaseException:
            for name, guest in guests.items():
                print(f"--- {name}\n{guest.console()[-3000:]}")
            raise


def publish(port, guest):
    if isinstance(port, str):
        outside, inside = port.removesuffix("/tcp").split(":")[-2:]
    else:
        outside, inside = port["published"], port["target"]
    rule = f"ip daddr 127.0.0.1 tcp dport {outside} dnat to {guest.address}:{inside}"
    run("nft", f"add rule ip ports out {rule}")
