"""Apache Kafka and its Java tools: the judge of our behaviour and the yardstick of our speed."""

import fcntl
import functools
import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from .java import SMALL_JVM, java
from .process import HOST, Command, Server, Settings, free_port, run, write_properties

# What Kafka's start script passes to the JVM.
KAFKA_OWN_FLAGS = (
    "-Xms1G",
    "-Xmx1G",
    "-server",
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
    "-XX:+ExplicitGCInvokesConcurrent",
    "-XX:MaxInlineLevel=15",
)
CLUSTER_ID = "bWlsbHJhY2UtaGFybmVzcw"
POM = Path(__file__).with_name("pom.xml")


def cached(name: str, source: Path, make: Callable[[Path], object]) -> Path:
    """A directory that `make` fills once for each content of the source."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "millrace"
    cache.mkdir(parents=True, exist_ok=True)
    made = cache / f"{name}-{hashlib.sha256(source.read_bytes()).hexdigest()[:12]}"
    with made.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not made.exists():
            partial = made.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            make(partial)
            partial.rename(made)
    return made


POM = Path(__file__).with_name("pom.xml")


@functools.cache
def kafka_jars(pom: Path = POM) -> Path:
    """The directory of the jars that a pom.xml names. Maven fetches them on first use."""
    maven = ("mvn", "--batch-mode", "--quiet", "--file", pom, "dependency:copy-dependencies")
    return cached("kafka", pom, lambda to: run(*maven, f"-DoutputDirectory={to}", timeout=900))


def java_command(main: str, jvm_flags: Command = SMALL_JVM, *classes: Path) -> list[str]:
    """`classes` go on the class path, before Kafka's jars."""
    quiet = ("--enable-native-access=ALL-UNNAMED", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
    path = ":".join(map(str, (*classes, kafka_jars() / "*")))
    return [str(word) for word in (java(), *jvm_flags, *quiet, "-cp", path, main)]


def java_program(source: Path, jvm_flags: Command = SMALL_JVM, *jars: Path) -> list[str]:
    """The command for a Java file of ours that uses Kafka's jars. It is compiled on first use."""
    javac = (java().with_name("javac"), *(f"-J{flag}" for flag in SMALL_JVM), "--release", 17)
    path = ":".join(map(str, (*jars, kafka_jars() / "*")))
    words = (*javac, "-proc:none", "-cp", path, source, "-d")
    classes = cached(source.stem, source, lambda to: run(*words, to))
    return java_command(source.stem, jvm_flags, classes, *jars)


def kafka_tool(name: str, jvm_flags: Command = SMALL_JVM) -> list[str]:
    """The command for a class in org.apache.kafka.tools, such as consumer.ConsoleConsumer."""
    return java_command(f"org.apache.kafka.tools.{name}", jvm_flags)


class Kafka(Server):
    """A node, by default both broker and controller. Making one formats its storage.

    For a cluster, make one whose role is "controller", and name it to each whose role is "broker".
    """

    def __init__(
        self,
        home: Path,
        settings: Settings | None = None,
        jvm_flags: Command = SMALL_JVM,
        roles: str = "broker,controller",
        node_id: int = 0,
        controller: Server | None = None,
    ) -> None:
        super().__init__(home)
        self.jvm_flags = jvm_flags
        self.data_dir = home / "data"
        self.properties = home / "server.properties"
        self.id = node_id
        voter = (controller or self).address if "," not in roles else f"{HOST}:{free_port()}"
        listeners = {"broker": f"PLAINTEXT://{self.address}", "controller": f"CONTROLLER://{voter}"}
        write_properties(
            self.properties,
            {
                "node.id": node_id,
                "process.roles": roles,
                "listeners": ",".join(listeners[role] for role in roles.split(",")),
                "controller.listener.names": "CONTROLLER",
                "controller.quorum.voters": f"0@{voter}",
                "log.dirs": self.data_dir,
                "offsets.topic.replication.factor": 1,
                "transaction.state.log.replication.factor": 1,
                "transaction.state.log.min.isr": 1,
                "share.coordinator.state.topic.replication.factor": 1,
                "share.coordinator.state.topic.min.isr": 1,
                **(settings or {}),
            },
        )
        storage_tool = java_command("kafka.tools.StorageTool", SMALL_JVM)
        run(*storage_tool, "format", "-t", CLUSTER_ID, "-c", self.properties)

    def command(self) -> Command:
        return [*java_command("kafka.Kafka", self.jvm_flags), self.properties]
