"""Which JVM to run, and how to keep it small."""

import functools
import re
from pathlib import Path

# For servers and tools that do little work: these flags shorten the start and save memory.
SMALL_JVM = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")


@functools.cache
def java() -> Path:
    """The newest JVM installed."""
    found = [
        (int(version[1]), release.parent / "bin/java")
        for release in Path("/usr/lib/jvm").glob("*/release")
        if (version := re.search(r'JAVA_VERSION="(\d+)', release.read_text()))
    ]
    if not found:
        raise RuntimeError("no JVM in /usr/lib/jvm: install default-jdk-headless")
    return max(found)[1]
