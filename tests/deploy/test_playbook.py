"""site.yml, from servers that have neither Java nor Millrace."""

import json
import re
import signal

import pytest
import roots
from harness import CLI, run, wait_for
from hosts import Fleet, PlayFailed


def test_the_playbook_makes_a_cluster_and_then_changes_only_what_it_must(home, packages):
    variables = {"millrace_packages": str(packages), "millrace_data_dir": "/srv/my data"}
    variables["millrace_zookeeper_credential"] = r"millrace:back\slash"

    def site(*arguments, **changes):
        return fleet.play("site.yml", "-e", json.dumps(variables | changes), *arguments)

    def millrace(*words, **options):
        return run(CLI, "-b", fleet.bootstrap, *words, text=True, **options).stdout

    with Fleet(home, roots.server()) as fleet:
        with pytest.raises(PlayFailed, match=r"host1 is 127\.0\.1\.1\. Set millrace_address"):
            site(millrace_address="host{{ millrace_id }}")
        with pytest.raises(PlayFailed, match="a millrace_id of its own"):
            site(millrace_id=1)

        assert site() > 0
        millrace("cluster", "health", "--brokers", 3)
        millrace("cluster", "check", "--all")
        millrace("produce", "orders", input="tea\n")
        others, brokers = fleet.starts("zookeeper", "controller"), fleet.starts("broker")
        assert len(others | brokers) == 9

        assert site() == 0
        assert site("--check") == 0
        with pytest.raises(PlayFailed, match=r"num\.partitions"):
            site(millrace_broker_settings={"num.partitons": 2})
        assert fleet.starts("zookeeper", "controller", "broker") == others | brokers

        site(millrace_broker_settings={"auto.create.topics.enable": False})
        assert fleet.starts("zookeeper", "controller") == others
        assert not fleet.starts("broker") & brokers
        assert millrace("configs", "get", "--broker", 2, "auto.create.topics.enable") == "false\n"

        host = fleet.hosts[0]
        check_confinement(host)
        host.sh("systemctl kill --signal KILL millrace-broker")
        wait_for(lambda: host.unit("broker", "NRestarts") == "1", "systemd to restart the broker")
        millrace("cluster", "health", "--wait", "--brokers", 3)

        for host in fleet.hosts:
            host.stop(signal.SIGRTMIN + 4)  # Powers it off.
        for host in fleet.hosts:
            host.start_init()
        millrace("cluster", "health", "--wait=120", "--brokers", 3)
        assert millrace("consume", "orders", "--exit-at-end") == "tea\n"

        host.sh("apt-get remove -y millrace-server")
        assert host.unit("broker", "MainPID") == host.unit("controller", "MainPID") == "0"


def check_confinement(host):
    host.sh("systemd-analyze --man=no verify /{lib,etc}/systemd/system/millrace-*.service")
    for unit in "broker", "controller":
        process = f"/proc/{host.unit(unit, 'MainPID')}"
        status = dict(re.findall(r"(\w+):\s+(\w+)", host.sh(f"cat {process}/status")))
        assert status["Uid"] == host.sh("id -u millrace").strip()
        assert (int(status["CapBnd"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
        assert host.sh(f"findmnt -N {process[6:]} -no OPTIONS /").startswith("ro")
        print(host.sh(f"systemd-analyze security millrace-{unit} | tail -n 1"))
