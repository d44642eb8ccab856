"""Our own servers, from the build directory that $MILLRACE_BUILD names (default: build/)."""

import os
from pathlib import Path

from .process import Command, Fleet, Server, Settings

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("MILLRACE_BUILD", "build")).resolve()
CLI = BUILD / "clients/cli/millrace"


class _Millrace(Server):
    """A change to an attribute takes effect at the next start."""

    def __init__(self, home: Path, settings: Settings | None) -> None:
        super().__init__(home)
        self.settings = dict(settings or {})
        self.arguments: Command = ()  # Any further words for the command line.

    def _options(self) -> Command:
        sets = [word for k, v in self.settings.items() for word in ("--set", f"{k}={v}")]
        return ["--listen", self.address, *sets, *self.arguments]


class Broker(_Millrace):
    """Standalone, unless it is given a ZooKeeper address."""

    def __init__(
        self,
        home: Path,
        settings: Settings | None = None,
        zookeeper: str | None = None,
        broker_id: int = 0,
    ) -> None:
        super().__init__(home, settings)
        self.zookeeper = zookeeper
        self.id = broker_id
        self.data_dir = home / "data"

    def command(self) -> Command:
        mode: Command = ["--standalone"]
        if self.zookeeper:
            mode = ["--id", self.id, "--zookeeper", self.zookeeper]
        program = BUILD / "broker/millrace-broker"
        return [program, *mode, "--data-dir", self.data_dir, *self._options()]

    def is_ready(self) -> bool:
        return "ready on " in self.log()


class Controller(_Millrace):
    """Ready once it listens, whether it is active or standing by."""

    def __init__(self, home: Path, zookeeper: str, settings: Settings | None = None) -> None:
        super().__init__(home, settings)
        self.zookeeper = zookeeper

    def command(self) -> Command:
        program = BUILD / "controller/millrace-controller"
        return [program, "--zookeeper", self.zookeeper, *self._options()]


class Cluster(Fleet[Server]):
    """A controller and brokers 1 to 3, on a ZooKeeper address that may end in a chroot."""

    def __init__(
        self,
        home: Path,
        zookeeper: str,
        broker_settings: Settings | None = None,
        controller_settings: Settings | None = None,
    ) -> None:
        self.zookeeper = zookeeper
        self.controller = Controller(home / "controller", zookeeper, controller_settings)
        self.brokers = [
            Broker(home / f"broker-{n}", broker_settings, zookeeper, n) for n in (1, 2, 3)
        ]
        self.servers = [self.controller, *self.brokers]

    @property
    def address(self) -> str:
        """One broker's address, from which a client must find the rest."""
        return self.brokers[0].address
