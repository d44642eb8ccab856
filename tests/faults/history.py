"""What the clients of a run were told, and the promises that it must keep. It does no I/O.

A record is (writer, number), and each writer sends its numbers in order from 0. A send that is
neither acknowledged nor refused has an unknown outcome: it may be stored, but only once.
"""

import collections
from dataclasses import dataclass, field


@dataclass
class History:
    sent: dict = field(default_factory=dict)  # writer: how many
    acked: dict = field(default_factory=dict)  # record: (partition, offset or -1 if not told)
    refused: set = field(default_factory=set)
    # (reader, partition): [(offset, record)]. A value that no writer makes is the record None.
    reads: dict = field(default_factory=lambda: collections.defaultdict(list))
    ends: list = field(default_factory=list)  # (partition, leader epoch, latest offset), in order
    errors: list = field(default_factory=list)  # Those that reached an application.
    # After healing:
    logs: dict = field(default_factory=dict)  # partition: [record], by offset
    copies: dict = field(default_factory=dict)  # partition: {broker: digest of its files}

    def violations(self):
        """Maps each kind of broken promise to its cases."""
        found = collections.defaultdict(list)
        for check in (self.check_logs, self.check_acks, self.check_reads, self.check_ends):
            for kind, case in check():
                found[kind].append(case)
        for partition, copies in self.copies.items():
            if len(set(copies.values())) > 1:
                found["replicas differ"].append(f"partition {partition}: {copies}")
        if self.errors:
            found["error reached the application"] = self.errors
        return dict(found)

    def check_logs(self):
        seen = set()
        for partition, log in self.logs.items():
            latest = {}
            for offset, record in enumerate(log):
                case = f"{record} at {partition}@{offset}"
                if record is None or record[1] >= self.sent.get(record[0], 0):
                    yield "never written", case
                    continue
                writer, number = record
                if record in seen:
                    yield "duplicated", case
                elif number < latest.get(writer, 0):
                    yield "reordered", case
                if record in self.refused:
                    yield "refused but stored", case
                seen.add(record)
                latest[writer] = number

    def check_acks(self):
        stored = {record for log in self.logs.values() for record in log}
        for record, (partition, offset) in self.acked.items():
            case = f"{record}, acknowledged at {partition}@{offset}"
            if record not in stored:
                yield "lost", case
            elif offset >= 0 and self.logs[partition][offset : offset + 1] != [record]:
                yield "moved", case

    def check_reads(self):
        for (reader, partition), reads in self.reads.items():
            log, expected = self.logs[partition], 0
            for offset, record in reads:
                case = f"{reader} read {record} at {partition}@{offset}"
                if offset != expected:
                    kind = "reader skipped" if offset > expected else "reader went back"
                    yield kind, f"{case}, after offset {expected - 1}"
                if log[offset : offset + 1] != [record]:
                    yield "changed after it was read", case
                expected = offset + 1
            if expected < len(log):
                yield "reader stuck", f"{reader} at {partition}@{expected} of {len(log)}"

    def check_ends(self):
        """A deposed leader may give an old answer, but no answer of a later one is lower."""
        newest = {}
        for partition, epoch, end in self.ends:
            known_epoch, known_end = newest.get(partition, (0, 0))
            if epoch >= known_epoch:
                if end < known_end:
                    yield "end offset fell", f"partition {partition}: {known_end} to {end}"
                newest[partition] = epoch, end
