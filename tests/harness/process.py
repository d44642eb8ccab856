"""Ports, waiting, commands and server processes."""

import contextlib
import random
import shlex
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

T = TypeVar("T")
S = TypeVar("S", bound="Server")
Command = Sequence[object]
Settings = Mapping[str, object]

HOST = "127.0.0.1"
# The kernel kills the child when the thread that started it ends, however that happens.
DIE_WITH_PARENT = ("setpriv", "--pdeathsig", "KILL")

_port_claims: list[socket.socket] = []


def free_port() -> int:
    """Returns a port that stays ours until we exit, even while its server is down.

    It lies below the kernel's ephemeral range, so no outgoing connection takes it, and an
    abstract socket named after it keeps other runs of this harness away.
    """
    while True:
        port = random.SystemRandom().randrange(20000, 30000)
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0millrace-port-{port}")
            socket.create_server((HOST, port)).close()
        except OSError:
            claim.close()
        else:
            _port_claims.append(claim)
            return port


def has_running_threads(pid: int) -> bool:
    """A thread that is stuck in the kernel does not count: it stops on its way out."""
    for thread in Path(f"/proc/{pid}/task").glob("*"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if (thread / "stat").read_text().rpartition(") ")[2][0] in "RS":
                return True
    return False


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = 60) -> T:
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    pause = 0.001
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


def run(
    *command: object, check: bool = True, timeout: float = 120, **options: Any
) -> subprocess.CompletedProcess[Any]:
    """subprocess.run that captures output and, on failure, says what the command printed."""
    words = [str(word) for word in command]
    options.setdefault("stdout", subprocess.PIPE)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(words, stderr=subprocess.PIPE, timeout=timeout, check=False, **options)
    if check and done.returncode != 0:
        said = done.stderr or done.stdout or ""
        if isinstance(said, bytes):
            said = said.decode(errors="replace")
        raise RuntimeError(f"{shlex.join(words)} exited with {done.returncode}:\n{said[-4000:]}")
    return done


def write_properties(path: Path, settings: Settings) -> None:
    path.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))


class Server:
    """A process with a home directory, a port and a log. It can be stopped and started again."""

    def __init__(self, home: Path) -> None:
        home.mkdir(parents=True, exist_ok=True)
        self.home = home
        self.host = HOST
        self.port = free_port()
        self.log_path = home / "server.log"
        self.wrapper: Command = ()  # Words put before the command, such as nsenter's or taskset's.
        self.process: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    def command(self) -> Command:
        raise NotImplementedError

    def is_ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((self.host, self.port)) == 0

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def pid(self) -> int:
        assert self.process
        return self.process.pid

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def log(self) -> str:
        """What the server has printed since its latest launch."""
        return self.log_path.read_bytes()[self._log_start :].decode(errors="replace")

    def launch(self) -> None:
        """Starts the process and does not wait. Call it from a thread that outlives the server."""
        assert not self.running
        words = [str(word) for word in (*DIE_WITH_PARENT, *self.wrapper, *self.command())]
        with self.log_path.open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(
                words, cwd=self.home, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def wait_ready(self) -> None:
        def ready() -> bool:
            if not self.running:
                raise RuntimeError(f"{self.home.name} exited with {self.wait()}:\n{self.log()}")
            return self.is_ready()

        wait_for(ready, f"{self.home.name} to be ready; see {self.log_path}", timeout=120)

    def start(self) -> Self:
        self.launch()
        try:
            self.wait_ready()
        except BaseException:
            self.kill()
            raise
        return self

    def wait(self, timeout: float = 60) -> int:
        """Waits for the process to end, and returns its exit status."""
        assert self.process
        return self.process.wait(timeout)

    def send_signal(self, number: int) -> None:
        assert self.process
        self.process.send_signal(number)
        if number == signal.SIGSTOP:  # Its threads run on until one of them has taken the signal.
            pid = self.process.pid
            wait_for(lambda: not has_running_threads(pid), f"{self.home.name} to stop")

    def stop(self) -> int:
        """Asks for a clean stop, and returns the exit status."""
        self.send_signal(signal.SIGTERM)
        try:
            return self.wait()
        finally:
            self.kill()

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()


class Fleet(Generic[S]):
    """Servers that start side by side, since one may need another to be ready, and die together."""

    servers: list[S]

    def __enter__(self) -> Self:
        try:
            for server in self.servers:
                server.launch()
            for server in self.servers:
                server.wait_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for server in self.servers:
            server.kill()
