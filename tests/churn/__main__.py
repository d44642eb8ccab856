"""The command line."""

import argparse
import random
import shutil
import signal

from harness import BUILD, ZooKeeper

from .story import KINDS, SESSION_MS, Story


def main():
    parser = argparse.ArgumentParser(
        prog="tests/churn/run",
        description="Puts each kind of consumer through members that join, leave and are killed, "
        "and a coordinator that is killed, on three brokers.",
    )
    add = parser.add_argument
    add(
        "--kind",
        nargs="+",
        choices=KINDS,
        default=list(KINDS),
        help="default: all, a group of each",
    )
    add("--members", type=int, default=20, help="how many a group grows to (default: 20)")
    add("--rounds", type=int, default=3, help="times that each event happens (default: 3)")
    add("--session-ms", type=int, default=SESSION_MS, help=f"default: {SESSION_MS}")
    add("--seed", type=int, default=random.randrange(10**6), help="fixes the dice, not the timing")
    options = parser.parse_args()
    if options.members < 4 or options.rounds < 1:
        parser.error("a run needs at least 4 members and 1 round")
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    home = BUILD / "churn"
    shutil.rmtree(home, ignore_errors=True)
    print(f"Seed {options.seed}; logs and events go to {home}")
    with (
        ZooKeeper(home / "zookeeper") as zookeeper,
        Story(home, zookeeper.address, options.kind, options.seed, options.session_ms) as story,
    ):
        failed = story.run(options.members, options.rounds)
    print(f"FAILED: {' '.join(failed)}" if failed else "PASSED")
    return bool(failed)


if __name__ == "__main__":
    raise SystemExit(main())
