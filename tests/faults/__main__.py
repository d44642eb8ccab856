"""The command line, and the verdict."""

import argparse
import os
import random
import signal
import tempfile
import time
import traceback
from pathlib import Path

from harness import BUILD
from replicas import QUICK_BROKER, QUICK_CONTROLLER

from . import calm, copying
from .load import JAVA, LIBMILLRACE, Load
from .nemesis import Nemesis
from .site import Site

MIXED_MINUTES = 20
MOST_MINUTES = 120  # The disks and the history are in memory.
SMALL_JOURNAL = {"journal.bytes": 4 << 20}  # So that faults often meet a checkpoint.


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="tests/faults/run",
        description="Puts a loaded cluster through mixed faults, and checks that nothing "
        "acknowledged is lost, doubled or reordered. It needs root.",
    )
    add = parser.add_argument
    add(
        "--minutes", type=float, metavar="N", help=f"default: {MIXED_MINUTES}; 0 is each fault once"
    )
    add("--seed", type=int, default=random.randrange(10**6), metavar="S", help="picks the faults")
    add("--calm", choices=calm.TROUBLES, help="instead, a trouble that must move no leader")
    add("--transactions", action="store_true", help="load it with Kafka's transactional copier")
    add("--dir", type=Path, default=BUILD / "faults", help="where each run leaves its logs")
    options = parser.parse_args()
    if options.minutes is None:
        options.minutes = calm.TROUBLES[options.calm][1] if options.calm else MIXED_MINUTES
    if not 0 <= options.minutes <= MOST_MINUTES:
        parser.error(f"--minutes must be from 0 to {MOST_MINUTES}")
    if options.calm and options.transactions:
        parser.error("choose one of --calm and --transactions")
    if os.geteuid() != 0:
        parser.error("it needs root, to make network namespaces and to mount disks")
    return options


def say(*words):
    """With the time as the servers' logs have it."""
    now = time.time()
    print(f"{time.strftime('%T', time.gmtime(now))}.{int(now % 1 * 1000):03}", *words, flush=True)


def play(options, home):
    """Returns the history of a run in which the cluster kept going."""
    dice, seconds = random.Random(options.seed), options.minutes * 60
    if options.calm:
        site = Site(home, {}, {})
    else:
        megabytes = 256 + round(options.minutes * 12)
        settings = QUICK_BROKER | SMALL_JOURNAL | copying.SETTINGS
        site = Site(home, settings, QUICK_CONTROLLER, megabytes)
    with site, (copying.Copying if options.transactions else Load)(site) as load:
        try:
            if options.calm:
                calm.sit_through(calm.TROUBLES[options.calm][0], site, load, seconds, dice, say)
            else:
                nemesis = Nemesis(site, load, dice, say)
                nemesis.run(seconds)
                counts = (f"{n} {kind}".replace("_", " ") for kind, n in nemesis.counts.items())
                print(f"{nemesis.counts.total()} faults: {', '.join(counts)}")
            load.drain()
        except Exception as error:
            for line in load.history.errors[:5]:
                error.add_note(line)
            raise
    return load.history


def summary(history):
    writers = [writer for writer, _ in history.acked]
    return (
        f"Acknowledged: {writers.count(LIBMILLRACE)} records of libmillrace and "
        f"{writers.count(JAVA)} of Java. Stored: {sum(map(len, history.logs.values()))}. "
        f"Read live: {sum(map(len, history.reads.values()))}. End offsets: {len(history.ends)}."
    )


def main():
    options = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    options.dir.mkdir(parents=True, exist_ok=True)
    home = Path(tempfile.mkdtemp(prefix=f"seed-{options.seed}-", dir=options.dir.resolve()))
    print(f"Seed {options.seed}; the logs are in {home}", flush=True)
    try:
        history = play(options, home)
    except Exception:
        traceback.print_exc()
        raise SystemExit("FAILED: the run could not go on") from None
    print(history.summary() if options.transactions else summary(history))
    violations = history.violations()
    for kind, cases in violations.items():
        print(f"{kind}, {len(cases)} times:", *cases[:5], sep="\n  ")
    if violations:
        raise SystemExit(f"FAILED: {', '.join(violations)}")
    print("PASSED")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        raise SystemExit("Interrupted") from None
