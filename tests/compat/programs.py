"""Fetches and builds other people's clients on first use, and runs their long-lived programs."""

import shutil
import sys
from pathlib import Path

import pytest
from harness import Server, kafka_jars, run
from harness.java import SMALL_JVM, java
from harness.kafka import cached, java_program

HERE = Path(__file__).parent
FETCH_S = 900


def needs(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def newest_python():
    """The command for a Python that has the releases in requirements.txt, and not Debian's."""
    wanted = HERE / "python/requirements.txt"
    pip = (sys.executable, "-m", "pip", "install", "--only-binary=:all:", "-r", wanted)
    packages = cached("python", wanted, lambda to: run(*pip, "--target", to, timeout=FETCH_S))
    return ["env", f"PYTHONPATH={packages}", sys.executable]


def node():
    def install(to):
        to.mkdir()
        shutil.copy(wanted, to)
        run("npm", "install", "--ignore-scripts", "--no-audit", cwd=to, timeout=FETCH_S)

    needs("npm")
    wanted = HERE / "node/package.json"
    return ["env", f"NODE_PATH={cached('node', wanted, install)}/node_modules", "node"]


def go_round(directory):
    needs("go")
    unoptimized = "-gcflags=all=-N -l"  # It builds much faster so.
    run("go", "build", unoptimized, "-o", directory / "round", cwd=HERE / "go", timeout=FETCH_S)
    return [directory / "round"]


def connect(main):
    jars = kafka_jars(HERE / "java/connect.xml") / "*"
    return [java(), *SMALL_JVM, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", jars, main]


def streams_worker():
    jars = kafka_jars(HERE / "java/streams.xml") / "*"
    return java_program(HERE / "java/StreamsWorker.java", SMALL_JVM, jars)


class Worker(Server):
    """A program that runs until it is killed. Unless it listens on its port, only launch it."""

    def __init__(self, home, *words):
        super().__init__(home)
        self.words = list(words)

    def command(self):
        return self.words
