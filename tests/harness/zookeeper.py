"""ZooKeeper, alone or as an ensemble, from Debian's package."""

import re
import socket
from pathlib import Path

from .java import SMALL_JVM, java
from .process import HOST, Command, Fleet, Server, Settings, free_port, wait_for, write_properties

CLASS_PATH = "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar"


class ZooKeeper(Server):
    """Grants sessions from 0.4 s to a minute, so that a test can ask for a short one."""

    def __init__(self, home: Path, host: str = HOST, settings: Settings | None = None) -> None:
        super().__init__(home)
        self.host = host
        write_properties(
            home / "zoo.cfg",
            {
                "tickTime": 200,
                "maxSessionTimeout": 60000,
                "dataDir": home / "data",
                "clientPort": self.port,
                "clientPortAddress": host,
                "maxClientCnxns": 0,
                "admin.enableServer": "false",
                "4lw.commands.whitelist": "srvr,dump",
                **(settings or {}),
            },
        )

    def command(self) -> Command:
        main = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
        return [java(), *SMALL_JVM, "-cp", CLASS_PATH, main, self.home / "zoo.cfg"]

    def is_ready(self) -> bool:
        return self.mode() is not None

    def mode(self) -> str | None:
        """One of leader, follower and standalone, or None if it does not serve."""
        try:
            found = re.search(r"Mode: (\w+)", self.ask("srvr", timeout=1))
        except OSError:
            return None
        return found[1] if found else None

    def ask(self, four_letter_word: str, timeout: float = 60) -> str:
        with socket.create_connection((self.host, self.port), timeout) as probe:
            probe.sendall(four_letter_word.encode())
            return probe.makefile().read()


class Ensemble(Fleet[ZooKeeper]):
    """Three servers."""

    def __init__(self, home: Path) -> None:
        peers = {f"server.{n}": f"{HOST}:{free_port()}:{free_port()}" for n in (1, 2, 3)}
        settings = {"initLimit": 100, "syncLimit": 25, **peers}
        self.servers = [ZooKeeper(home / f"zookeeper-{n}", HOST, settings) for n in (1, 2, 3)]
        self.address = ",".join(server.address for server in self.servers)
        for n, server in enumerate(self.servers, 1):
            (server.home / "data").mkdir()
            (server.home / "data/myid").write_text(f"{n}\n")

    def leader(self) -> ZooKeeper:
        def find() -> ZooKeeper | None:
            return next((server for server in self.servers if server.mode() == "leader"), None)

        return wait_for(find, "a ZooKeeper leader")
