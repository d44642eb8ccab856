#!/usr/bin/python3
"""Breaks the rules of replication one at a time, and checks that the simulator notices each.

A mutant is a patched copy of one source file, in a temporary directory. Its name gives the rule
that it breaks and the row of the failure table that it stands for.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
SEEDS = "1..100000"  # A run ends at the first seed that fails.

REPLICA = "broker/replica/replica.c"
EPOCHS = "broker/log/epochs.c"
RULES = "controller/rules.c"
LEADERS = "controller/leaders.c"
MEMBERSHIP = "controller/membership.c"
DRAFT = "controller/draft.c"

# The file, and then each text to replace with its replacement. White space matches any other.
MUTANTS = {
    "T2-row18-late-heartbeat-of-a-dead-process-is-admitted": (
        MEMBERSHIP,
        {"joined_version < known->epoch": "false"},
    ),
    "T3-row01-commits-below-the-minimum": (
        REPLICA,
        {"if (!mr_replica_has_quorum(replica))": "if (false)"},
    ),
    "T3-row06-commits-without-the-proposed": (
        REPLICA,
        {"members |= replica->proposal->in_sync;": ";"},
    ),
    "T3-row06-commits-without-those-it-would-remove": (
        REPLICA,
        {"members |= replica->proposal->in_sync;": "members = replica->proposal->in_sync;"},
    ),
    "T3-row14-does-not-recompute-when-the-set-shrinks": (
        REPLICA,
        {
            "take_role(replica, log); mr_replica_on_stored(replica, log); /*": (
                "take_role(replica, log), mr_replica_on_stored(replica, log); /*"
            ),
            "propose(replica, image); mr_replica_on_stored(replica, log);": (
                "propose(replica, image);"
            ),
        },
    ),
    "T3-row26-leader-does-not-wait-for-its-disk": (
        REPLICA,
        {"int64_t offset = log->stored_offset;": "int64_t offset = log->end_offset;"},
    ),
    "T3-row26-follower-does-not-wait-for-its-disk": (
        REPLICA,
        {"|| log->stored_offset < log->end_offset)": ")"},
    ),
    "T5-row07-leader-gives-a-proposal-up": (
        REPLICA,
        {
            "if (!mr_replica_leads(replica)) return;": "if (!mr_replica_leads(replica)) return;"
            " drop_proposal(replica);"
        },
    ),
    "T5-row07-refusal-does-not-raise-the-epoch": (
        LEADERS,
        {"draft->raises_partition_epoch = true;": ""},
    ),
    "T5-row07-late-proposal-is-accepted": (
        LEADERS,
        {"if (report->partition_epoch != draft->record.partition_epoch)": "if (false)"},
    ),
    "T5-row08-joins-below-the-start-of-the-epoch": (
        REPLICA,
        {"MR_MAX(replica->high_watermark, replica->epoch_start_offset)": "replica->high_watermark"},
    ),
    "T5-row08-joins-below-the-high-watermark": (
        REPLICA,
        {
            "MR_MAX(replica->high_watermark, replica->epoch_start_offset)": (
                "replica->epoch_start_offset"
            )
        },
    ),
    "T5-row09-controller-ignores-the-broker-epoch": (
        RULES,
        {"proposal->broker_epochs[slot] == standing->broker_epochs[slot]": "true"},
    ),
    "T5-row09-leader-keeps-the-progress-of-an-old-process": (
        REPLICA,
        {"follower->stored_offset = -1;": ""},
    ),
    "T6-row02-cuts-to-the-high-watermark": (
        REPLICA,
        {"MR_MIN(reply->common_end.offset, ours.offset)": "replica->high_watermark"},
    ),
    "T6-row03-compares-offsets-alone": (
        REPLICA,
        {"ours.epoch < fetch->log_end.epoch ||": ""},
    ),
    "T6-row03-cuts-to-the-end-of-the-leaders-epoch-alone": (
        REPLICA,
        {
            "MR_MIN(reply->common_end.offset, ours.offset)": "MR_MIN(reply->common_end.offset,"
            " log->end_offset)"
        },
    ),
    "T6-row04-cut-leaves-an-empty-epoch": (
        EPOCHS,
        {".offset >= end_offset": ".offset > end_offset"},
    ),
    "T6-row04-an-epoch-without-records-is-taken-as-known": (
        EPOCHS,
        {"later ? epochs->starts[later - 1].epoch : MR_NO_EPOCH": "epoch"},
    ),
    "T6-row05-follower-takes-a-late-reply": (
        REPLICA,
        {"if (reply->fetch_id != replica->fetch_id)": "if (replica->health != MR_REPLICA_WHOLE)"},
    ),
    "T6-row13-leader-counts-a-divergent-log": (
        REPLICA,
        {
            "if (reply->diverges) return MR_OK;": (
                "if (reply->diverges) { follower->stored_offset = fetch->log_end.offset;"
                " return MR_OK; }"
            )
        },
    ),
    "T6-row13-follower-commits-a-divergent-log": (
        REPLICA,
        {
            ".common_end = ours}": ".common_end = ours, replica->high_watermark}",
            "if (!reply->diverges) {": "{",
            "return MR_REPLY_APPEND;": "if (!reply->diverges) return MR_REPLY_APPEND;",
        },
    ),
    "T6-row14-cut-leaves-the-high-watermark": (
        REPLICA,
        {
            "replica->high_watermark = MR_MIN(replica->high_watermark, *cut_offset);": "",
            "MR_MIN(replica->high_watermark, log->end_offset)": "replica->high_watermark",
        },
    ),
    "T6-row14-reset-leaves-the-high-watermark": (
        REPLICA,
        {"log->end_offset), log->start_offset);": "log->end_offset), 0);"},
    ),
    "T6-row32-follower-before-the-start-is-not-reset": (
        REPLICA,
        {"MR_MIN(ours.offset, fetch->log_end.offset) < log->start_offset ||": ""},
    ),
    "T6-row32-log-forgets-the-epoch-before-its-start": (
        EPOCHS,
        {".offset < start_offset)": ".offset <= start_offset)"},
    ),
    "T6-row32-reset-log-has-no-epoch": (
        EPOCHS,
        {"if (start.offset)": "if (false)"},
    ),
    "T6-row32-deletion-is-acknowledged-by-the-leader-alone": (
        REPLICA,
        {"low = MR_MIN(low, follower->start_offset);": ";"},
    ),
    "T6-row32-joins-with-deleted-records": (
        REPLICA,
        {"has_deleted_all(replica, follower) &&": ""},
    ),
    "T6-row37-purges-what-only-the-in-sync-have-compacted": (
        REPLICA,
        {
            "if (replica->record.replicas[i] != replica->broker_id) purgeable": (
                "if (is_awaited(replica, i)) purgeable"
            )
        },
    ),
    "T6-row37-purges-what-all-have-merely-stored": (
        REPLICA,
        {"purgeable, follower->compacted_offset)": "purgeable, follower->stored_offset)"},
    ),
    "T7-row01-any-replica-is-eligible": (
        RULES,
        {
            "without(partition->eligible | partition->in_sync, in_sync)": (
                "without((1 << partition->replica_count) - 1, in_sync | partition->last_known)"
            )
        },
    ),
    "T7-row11-only-the-last-in-sync-stay-eligible": (
        RULES,
        {
            "without(partition->eligible | partition->in_sync, in_sync)": (
                "in_sync ? 0 : partition->eligible | partition->in_sync"
            )
        },
    ),
    "T7-row11-eligible-are-kept-while-commits-go-on": (
        RULES,
        {">= partition->min_in_sync)": "> partition->min_in_sync)"},
    ),
    "T7-row15-record-does-not-follow-the-minimum": (
        DRAFT,
        {"record->min_in_sync = draft->standing.min_in_sync;": ""},
    ),
    "T8-row09-wiped-disk-counts-as-a-crash": (
        MEMBERSHIP,
        {"return MR_RESTART_DAMAGED;": "return MR_RESTART_CRASHED;"},
    ),
    "T8-row11-crashed-replica-stays-eligible": (
        MEMBERSHIP,
        {": MR_RESTART_CRASHED;": ": MR_RESTART_CLEAN;"},
    ),
    "T8-row18-new-process-stays-in-sync": (
        RULES,
        {"mr_rule_set_in_sync(partition, without(partition->in_sync, only(slot)));": ""},
    ),
    "T8-row18-new-process-resumes-the-leader-epoch": (
        MEMBERSHIP,
        {"draft.raises_leader_epoch =": "draft.raises_partition_epoch ="},
    ),
    "T8-row29-damage-is-not-heeded": (
        MEMBERSHIP,
        {"i < in->n_damaged": "false"},
    ),
    "T8-row30-any-clean-marker-will-do": (
        MEMBERSHIP,
        {"&& mr_id_equal(&clean_process_id, &known->process_id)": ""},
    ),
    "T9-row11-last-known-leads-before-all-have-answered": (
        RULES,
        {"if (without(last_known, ends->known))": "if (false)"},
    ),
    "T9-row11-accepted-loss-keeps-the-old-candidates": (
        RULES,
        {"partition->eligible = partition->last_known = 0; partition->forced": "partition->forced"},
    ),
    "T9-row11-timeout-trusts-logs-that-do-not-sync": (
        RULES,
        {"standing->syncs &&": ""},
    ),
}


def patched(name):
    source, edits = MUTANTS[name]
    text = (TOP / source).read_text()
    for old, new in edits.items():
        text, count = re.subn(r"\s+".join(map(re.escape, old.split())), new, text)
        if count != 1:
            sys.exit(f'{name}: {source} holds "{old}" {count} times, not once; mend the mutant')
    return text


def simulate(program, seeds):
    return subprocess.run([program, "--seeds", seeds], capture_output=True, text=True, check=False)


def judge(build, mutant):
    """Returns whether the mutant was caught, and how."""
    failure = re.match(r"seed (\d+) fails at \d+ ms: (.*)", simulate(mutant, SEEDS).stdout)
    if not failure:
        return False, f"NOT CAUGHT by seeds {SEEDS}"
    seed, why = failure.groups()
    if simulate(build / "tests/sim/sim", f"{seed}..{seed}").returncode:
        return False, f"NOT CAUGHT: seed {seed} fails without the patch too"
    return True, f"seed {seed}: {why}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a directory in which the simulator is built")
    parser.add_argument("part", nargs="?", default="", help="run the mutants whose names hold this")
    args = parser.parse_args()
    names = [name for name in MUTANTS if args.part in name]
    if not names:
        parser.error(f'no mutant has "{args.part}" in its name')
    jobs = len(os.sched_getaffinity(0))
    missed = 0
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(jobs) as pool:
        mutants = [Path(scratch, f"{name}.mutant") for name in names]
        for name, mutant in zip(names, mutants, strict=True):
            Path(f"{mutant}.c").write_text(patched(name))
        subprocess.run(["make", "-s", f"-j{jobs}", "-C", args.build, *mutants], check=True)
        verdicts = pool.map(lambda mutant: judge(args.build, mutant), mutants)
        for name, (is_caught, how) in zip(names, verdicts, strict=True):
            print(f"{name}\n    {how}", flush=True)
            missed += not is_caught
    print(f"mutants: {len(names)} ran, {missed} of them missed")
    return missed > 0


if __name__ == "__main__":
    sys.exit(main())
