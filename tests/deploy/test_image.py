"""The Dockerfile's steps, and the entry point with the variables of compose files."""

import functools
import json
import signal
from pathlib import Path

import pytest
import roots
from containers import build_image, compose
from harness import CLI, run, wait_for

OURS, KAFKAS = roots.TOP / "deploy/docker", Path(__file__).with_name("compose")


@pytest.fixture(scope="module")
def image(source, built):
    return built("image", functools.partial(build_image, source), "docs", "deploy/debian")


def kcat(port, *words, **options):
    return run(
        "kcat", "-b", f"127.0.0.1:{port}", "-t", "orders", *words, text=True, **options
    ).stdout


def test_our_files_are_under_ten_megabytes_and_run_as_a_user(image):
    files = [path for path in (image / "files/usr/local").rglob("*") if not path.is_dir()]
    assert {"millrace", "millrace-broker", "millrace-controller"} < {path.name for path in files}
    size = sum(path.lstat().st_size for path in files)
    print(f"our files in the image: {size / 1e6:.2f} MB")
    assert size < 10e6
    assert json.loads((image / "config.json").read_text())["User"] == "1000"


@pytest.mark.parametrize(
    ("file", "outside", "inside"),
    [
        (OURS / "standalone.yaml", 9092, "broker:19092"),
        (KAFKAS / "confluent.yaml", 9092, "kafka:29092"),
        (KAFKAS / "bitnami.yaml", 9094, "kafka:9092"),
        (KAFKAS / "wurstmeister.yaml", 9092, "kafka:9092"),
    ],
    ids=lambda value: getattr(value, "stem", ""),
)
def test_one_broker_serves_both_sides_and_keeps_its_data(home, image, file, outside, inside):
    with compose(home, image, file) as containers:
        (broker,) = containers.values()
        kcat(outside, "-P", input="tea\n")
        assert broker.stop(signal.SIGTERM) == 0
        (volume,) = broker.volumes.values()
        assert (volume / "stopped").exists()
        broker.up()
        wait_for(lambda: broker.health() == 0, "the broker to be healthy again")
        read = "--bootstrap-server", inside, "--topic", "orders", "--from-beginning"
        assert broker.run("kafka-console-consumer", *read, "--max-messages", 1).stdout == "tea\n"


def test_the_cluster_serves_both_sides_and_outlives_a_broker(home, image):
    with compose(home, image, OURS / "cluster.yaml") as containers:
        run(CLI, "cluster", "health", "--wait", "--brokers", 3, "-b", "127.0.0.1:9093")
        run(CLI, "cluster", "check", "-b", "127.0.0.1:9094")
        containers["controller"].run("millrace", "cluster", "check", "-b", "broker-1:19092")
        kcat(9092, "-P", input="tea\n")
        assert containers["broker-1"].stop(signal.SIGTERM) == 0
        kcat(9093, "-P", input="coffee\n")
        assert kcat(9094, "-C", "-e") == "tea\ncoffee\n"
        assert [containers[name].health() for name in ("broker-2", "controller")] == [0, 0]
        assert containers["controller"].stop(signal.SIGTERM) == 0


def test_topics_are_made_and_a_dead_server_ends_the_container(home, image):
    def topics():
        return kafka.run("millrace", "topics", "list", "--names").stdout.split()

    def signal_server(name, how):
        find = f"grep -lx {name[:15]} /proc/[0-9]*/comm | cut -d/ -f3"
        kafka.sh(f"kill -{how} $({find})")

    with compose(home, image, KAFKAS / "wurstmeister.yaml") as containers:
        kafka = containers["kafka"]
        wait_for(lambda: {"events", "prices"} <= set(topics()), "the topics")
        assert kafka.sh("millrace configs get prices cleanup.policy") == "compact\n"
        signal_server("millrace-broker", "STOP")
        assert kafka.health() == 1
        signal_server("millrace-broker", "CONT")
        signal_server("millrace-controller", "KILL")
        assert kafka.process.wait(60) == 128 + signal.SIGKILL

        kafka.service["environment"]["KAFKA_NUM_PARTITONS"] = 3
        refused = run(*kafka.root.command(*kafka.main()), check=False, text=True)
        assert (refused.returncode, "KAFKA_NUM_PARTITONS" in refused.stderr) == (2, True)
