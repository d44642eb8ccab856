"""restart.yml and upgrade.yml, under load."""

import time

import roots
from harness import kafka_jars, run
from hosts import Fleet
from load import Load

LONGEST_STALL_SECONDS = 1


def backdate(packages, home):
    """The same programs under a lower version, to upgrade from."""
    for name in "millrace-server", "millrace-tools":
        (package,) = packages.glob(f"{name}_*.deb")
        run("dpkg-deb", "--raw-extract", package, home / name)
        run("sed", "-i", "/^Version:/s/$/~old/", home / name / "DEBIAN/control")
        run("dpkg-deb", "-Znone", "--build", home / name, home / f"{name}_old.deb")
    return home


def test_a_restart_and_an_upgrade_lose_nothing_and_stall_nobody(home, packages):
    kafka_jars()  # While the network is still there.
    spans = {}

    def play(playbook, *units):
        before, began = fleet.starts(*units), time.time()
        fleet.play(playbook, "-e", f"millrace_packages={packages}")
        spans[playbook] = began, time.time()
        assert not fleet.starts(*units) & before

    with Fleet(home, roots.server_with_java()) as fleet:
        fleet.play("site.yml", "-e", f"millrace_packages={backdate(packages, home)}")
        with Load(home, fleet.bootstrap) as load:
            play("restart.yml", "zookeeper", "controller", "broker")
            play("upgrade.yml", "controller", "broker")
        print(f"\nall {load.check_nothing_is_lost()} acknowledged records are stored once")
        for host in fleet.hosts:
            assert "~old" not in host.sh("dpkg-query -W millrace-server millrace-tools")
            for unit in "broker", "controller":
                host.sh(f"test /proc/{host.unit(unit, 'MainPID')}/exe -ef /usr/bin/millrace-{unit}")
                assert host.unit(unit, "NRestarts") == "0"

        stalls = {
            (playbook, name): load.longest_stall(name, *span)
            for playbook, span in spans.items()
            for name in load.acks
        }
        for (playbook, name), (seconds, _) in stalls.items():
            print(f"{playbook}: the longest stall of {name} was {seconds:.2f} s")
        seconds, began = max(stalls.values())
        around = f"journalctl -o short-unix -S @{began - 2:.0f} -U @{began + seconds + 2:.0f}"
        assert seconds < LONGEST_STALL_SECONDS, f"from {began:.3f}:\n" + "".join(
            host.sh(f"{around} -u 'millrace-*'") for host in fleet.hosts
        )
