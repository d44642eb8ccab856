"""What the members of one group did, and what must be true of it."""

import collections


class History:
    """Takes events in the order in which they happened. Each is a list of words:

    MEMBER assigned|revoked|lost PARTITION...
    MEMBER read PARTITION OFFSET VALUE
    MEMBER committed PARTITION OFFSET      once the commit is acknowledged
    MEMBER left|killed
    MEMBER error TEXT...

    A member reports a partition as assigned after it has got it, and as revoked before it lets go.
    """

    def __init__(self, events=()):
        self.owners = {}
        self.gone = set()
        self.next = {}  # By partition, once its present owner has read.
        self.committed = collections.Counter()
        self.values = {}  # By partition and offset.
        self.ends = collections.Counter()  # By partition, the offset after the highest read.
        self.counts = collections.Counter()
        self.faults = collections.defaultdict(list)
        for event in events:
            self.add(*event)

    def add(self, member, what, *words):
        self.counts[what] += 1
        if what == "error":
            self.faults["error reached the application"].append(f"{member}: {' '.join(words)}")
        else:
            getattr(self, f"_{what}")(member, *map(int, words))

    def _assigned(self, member, *partitions):
        for n in partitions:
            if n in self.owners:
                self.faults["owned twice"].append(f"{n}: by {self.owners[n]} and {member}")
            self.owners[n] = member
            self.next.pop(n, None)

    def _revoked(self, member, *partitions):
        for n in partitions:
            if self.owners.get(n) == member:
                del self.owners[n]

    def _lost(self, member, *partitions):
        """No member is ever paused, so none has a reason to miss a deadline."""
        if partitions:
            self.faults["live member expelled"].append(f"{member} lost {list(partitions)}")
        self._revoked(member, *partitions)

    def _killed(self, member):
        self.gone.add(member)
        self._revoked(member, *list(self.owners))

    _left = _killed

    def _committed(self, _member, partition, offset):
        self.committed[partition] = max(self.committed[partition], offset)

    def _read(self, member, partition, offset, value):
        place = f"{member} read {partition} at {offset}"
        if self.owners.get(partition) != member:
            self.faults["read without owning"].append(place)
        elif offset != self.next.get(partition, offset):
            self.faults["out of order"].append(f"{place}, not {self.next[partition]}")
        elif offset < self.committed[partition]:
            self.faults["commit forgotten"].append(f"{place}, below {self.committed[partition]}")
        if self.values.setdefault((partition, offset), value) != value:
            self.faults["record changed"].append(place)
        self.next[partition] = offset + 1
        self.ends[partition] = max(self.ends[partition], offset + 1)

    def is_balanced(self, members, partitions):
        """Whether these members, and no others, share all partitions evenly."""
        shares = collections.Counter(self.owners.values())
        sizes = [shares[member] for member in members]
        return sum(sizes) == partitions and max(sizes) - min(sizes) <= 1

    def violations(self, written):
        """The values from 0 up to `written` were acknowledged."""
        read = set(self.values.values())
        missed = [f"value {value}" for value in range(written) if value not in read]
        return dict(self.faults) | ({"missed": missed} if missed else {})
