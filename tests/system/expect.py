"""Assertions and measures that several test files share."""

import re
from pathlib import Path


def refused_start(server, *words):
    """Launches the server, which must give up by itself with a last line that has these words."""
    server.launch()
    try:
        assert server.wait() > 0, server.log()
    finally:
        server.kill()
    for word in words:
        assert word in server.log().splitlines()[-1], server.log()


def peak_megabytes(server):
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


def descriptors(server):
    return len(list(Path(f"/proc/{server.pid}/fd").iterdir()))
