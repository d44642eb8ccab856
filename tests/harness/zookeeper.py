"""One ZooKeeper server, from Debian's package."""

import socket
from pathlib import Path

from .java import SMALL_JVM, java
from .process import HOST, Command, Server, write_properties

CLASS_PATH = "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar"


class ZooKeeper(Server):
    """Grants sessions from 0.4 s to a minute, so that a test can ask for a short one."""

    def __init__(self, home: Path, host: str = HOST) -> None:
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
                "4lw.commands.whitelist": "srvr",
            },
        )

    def command(self) -> Command:
        main = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
        return [java(), *SMALL_JVM, "-cp", CLASS_PATH, main, self.home / "zoo.cfg"]

    def is_ready(self) -> bool:
        try:
            with socket.create_connection((self.host, self.port), timeout=1) as probe:
                probe.sendall(b"srvr")
                return b"Mode:" in probe.makefile("rb").read()
        except OSError:
            return False
