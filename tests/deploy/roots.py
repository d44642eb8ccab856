"""Debian roots. Each is a stack of cached layers, under a directory that takes the changes."""

import functools
import hashlib
import shutil
from pathlib import Path

from harness import run
from harness.process import DIE_WITH_PARENT

SUITE = "bookworm"
CACHE = Path.home() / ".cache/millrace/roots"
TOP = Path(__file__).resolve().parents[2]
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
PATIENCE = 1800  # Seconds, for a build or an install.
INSTALL = "DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends"
CLONE = "git config --global safe.directory /source/.git; "
CLONE += "git clone file:///source millrace; cd millrace"


class Root:
    def __init__(self, home, layers, binds=None):
        self.home, self.layers, self.binds = home, layers, binds or {}

    def command(self, *words, namespaces=()):
        unshare = "unshare", "--mount", "--pid", "--kill-child", *namespaces
        enter = Path(__file__).with_name("enter"), self.home, ":".join(map(str, self.layers[::-1]))
        binds = [word for inside, ours in self.binds.items() for word in ("--bind", ours, inside)]
        return [*DIE_WITH_PARENT, *unshare, *enter, *binds, *words]

    def command_as(self, user, script):
        become = "setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"
        shell = "bash", "-c", f"set -euo pipefail; export HOME=~{user}; cd; {script}"
        return self.command(*become, *shell)

    def sh(self, script, user="root"):
        """Returns what the script printed. Whatever it left running is ended."""
        return run(*self.command_as(user, script), text=True, timeout=PATIENCE).stdout

    def write(self, path, text):
        file = self.home / "upper" / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


def mirror():
    """The one that this machine's apt uses."""
    where = "Origin: Debian", "Label: Debian"
    found = run("apt-get", "indextargets", "--format", "$(REPO_URI)", *where, text=True).stdout
    assert found, "apt knows no Debian mirror; run apt-get update"
    return found.split()[0]


def cached(name, make):
    """make(path) fills a directory, which gets its name only when it is whole."""
    path, draft = CACHE / name, CACHE / f"{name}.draft"
    if not path.exists():
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        make(draft)
        draft.rename(path)
    return path


def layer(name, below, script):
    digest = hashlib.sha1(f"{[path.name for path in below]}{script}".encode()).hexdigest()[:8]
    made = cached(f"{name}-{digest}", lambda draft: Root(draft, below).sh(script))
    return [*below, made / "upper"]


def base():
    def make(draft):
        bootstrap = "debootstrap", "--variant=minbase", SUITE, draft, mirror()
        run("unshare", "--mount", *bootstrap, timeout=PATIENCE)

    return [cached("base", make)]


@functools.cache
def packages_for(purpose):
    script = f"source deploy/setup.sh; packages_for {purpose}"
    return run("bash", "-c", script, cwd=TOP, text=True).stdout.strip()


def builder():
    """Has what a build needs, and a user who is not root."""
    wanted = f"{packages_for('build')} {packages_for('debian')} lintian git ccache man-db"
    tools = " ".join(sorted(set(wanted.split())))
    return layer("builder", base(), f"apt-get update; {INSTALL} {tools}; useradd -m builder")


def server():
    """A server as it is delivered. With no way out of its network, it is its own apt mirror."""
    wanted = (
        "zookeeper libevent-core-2.1-7 libprotobuf-c1 libisal2 libsnappy1v5 libjansson4 "
        "libzookeeper-st2"
    )
    script = f"""
        apt-get update
        {INSTALL} systemd-sysv dbus openssh-server python3 python3-apt apt-utils iproute2
        apt-get clean
        {INSTALL} --download-only {wanted}
        mkdir /srv/mirror; cd /srv/mirror; mv /var/cache/apt/archives/*.deb .
        for file in *%*; do mv "$file" "${{file//%/}}"; done
        apt-ftparchive packages . >Packages
        echo 'deb [trusted=yes] file:/srv/mirror ./' >/etc/apt/sources.list
        systemctl mask getty.target fstrim.timer e2scrub_all.timer e2scrub_reap.service \\
            apt-daily.timer apt-daily-upgrade.timer systemd-binfmt.service systemd-sysctl.service
        : >/etc/machine-id; : >/etc/resolv.conf
    """
    return layer("server", base(), script)


def server_with_java():
    return layer("java", server(), f"apt-get update; {INSTALL} zookeeper")


def build(home, source, script):
    """Runs a script as the builder, with the source at /source. Returns the root."""
    ccache = CACHE / "ccache"
    ccache.mkdir(parents=True, exist_ok=True)
    root = Root(home, builder(), {"/source": source, "/ccache": ccache})
    root.sh("chown builder /ccache")
    setup = "export PATH=/usr/lib/ccache:$PATH CCACHE_DIR=/ccache CCACHE_MAXSIZE=500M"
    root.sh(f"{setup}; {script}", "builder")
    return root
