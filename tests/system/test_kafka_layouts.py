"""Our tables of wire layouts agree with the schemas in Kafka's client jar, at every version."""

import copy
import dataclasses
import functools
import itertools
import json
import zipfile

from harness import BUILD, kafka_jars, run
from kafka_client import SERVED
from kafka_codec import Layout, default, schema, snake_case, within

# Our words for Kafka's, where nothing else tells a field from another of its type.
SYNONYMS = {"epoch": "leader_epoch", "leader_epoch": "current_leader_epoch"}
# Bytes of which only 0 and 1 have a meaning.
FLAGS = {"isolation_level"}
# Missing only from version 0 of ListConfigResources, whose list is always empty here.
NEVER_READ = {"resource_type"}
SIDES = ("Request", "Response")


@functools.cache
def tables():
    """Our layouts, by the names of their requests."""
    with zipfile.ZipFile(next(kafka_jars().glob("kafka-clients-*.jar"))) as jar:
        files = [name.removeprefix("common/message/") for name in jar.namelist()]
    apis = [name.removesuffix("Request.json") for name in files if name.endswith("Request.json")]
    names = {schema(f"{api}Request")["apiKey"]: api for api in apis}
    rows = json.loads(run(BUILD / "tests/system/print_layouts").stdout)
    return {names[row["key"]]: row for row in rows}


@dataclasses.dataclass
class Field:
    """What one version puts on the wire. `source` is our row, or the schema's entry."""

    name: str
    type: str
    is_nullable: bool
    tag: int | None
    fields: list
    source: dict
    is_inlined: bool = False  # Other versions have it elsewhere, so it is never missing.


def ours(rows, version, is_flexible):
    found = []
    for row in rows:
        if not row["since"] <= version < row["before"]:
            continue
        kind, inner = row["type"], ours(row.get("fields", ()), version, is_flexible)
        if kind == "struct" and not row["is_array"] and (row["is_bare"] or not is_flexible):
            found += [dataclasses.replace(field, is_inlined=True) for field in inner]
            continue
        if row["is_bare"] and len(inner) == 1:  # Such a struct is just its one field.
            kind, inner = inner[0].type, inner[0].fields
        elif row["is_bare"]:
            kind = "bare struct"
        is_nullable = version >= row["nullable_since"] or kind == "records"
        kind = "[]" * row["is_array"] + kind
        found.append(Field(row["name"], kind, is_nullable, row.get("tag"), inner, row))
    return found


def theirs(layout, entries):
    plain, tagged = layout.split(entries)
    found = []
    for entry in (*plain, *(tagged[tag] for tag in sorted(tagged))):
        kind, inner = entry["type"], []
        if kind.removeprefix("[]")[0].isupper():
            kind = "[]struct" if kind.startswith("[]") else "struct"
            inner = theirs(layout, layout.members(entry))
        assert layout.is_compact(entry) == layout.flexible, "no row can say this"
        tag = int(entry["tag"]) if "tag" in entry else None
        name = snake_case(entry["name"])
        kind = "bool" if name in FLAGS else kind
        found.append(Field(name, kind, layout.is_nullable(entry), tag, inner, entry))
    return found


@functools.cache
def likeness(our_name, their_name):
    a = {word.removesuffix("s") for word in SYNONYMS.get(our_name, our_name).split("_")}
    b = {word.removesuffix("s") for word in their_name.split("_")}
    return len(a & b) / len(a | b)


def misplaced(pairs):
    """Two fields of one type can be told apart only by name. Theirs must fit best as they are."""
    for (a, x), (b, y) in itertools.combinations(pairs, 2):
        fit = likeness(a.name, x.name) + likeness(b.name, y.name)
        if a.type == b.type and fit <= likeness(a.name, y.name) + likeness(b.name, x.name):
            yield f"{a.name} and {b.name} stand where Kafka has {x.name} and {y.name}"


def wrong_default(a, x, versions):
    """A default counts where a field can be missing: when tagged, or in a version without it."""
    expected = default(x.source)
    if a.tag is not None and isinstance(expected, int) and a.source["constant"] != expected:
        return f"{a.name} is left out when {a.source['constant']}, and not when {expected}"
    is_always_sent = a.tag is None and all(within(v, x.source["versions"]) for v in versions)
    if is_always_sent or a.is_inlined or "default" not in a.source or x.name in NEVER_READ:
        return None
    value = a.source["default"]
    if value != expected and (a.type != "string" or value or expected):
        return f"{a.name} defaults to {value!r}, and {x.name} to {expected!r}"
    return None


def faults_in(our_fields, their_fields, versions):
    tags = [field.tag for field in our_fields]
    if tags != sorted(tags, key=lambda tag: -1 if tag is None else tag):
        yield "tagged fields must come last, in order"
    their_fields = [x for x in their_fields if x.tag is None or x.tag in tags]
    if [x.tag for x in their_fields] != tags:
        yield f"{[a.name for a in our_fields]} are not {[x.name for x in their_fields]}"
        return
    pairs = list(zip(our_fields, their_fields, strict=True))
    yield from misplaced(pairs)
    for a, x in pairs:
        if x.tag is not None and x.type == "struct" != a.type:
            x = x.fields[0]  # We read only the start of it.
        if (a.type, a.is_nullable) != (x.type, x.is_nullable):
            yield f"{a.name}: {a.type, a.is_nullable} is not {x.name}: {x.type, x.is_nullable}"
            continue
        if fault := wrong_default(a, x, versions):
            yield fault
        present = [v for v in versions if within(v, x.source["versions"])]
        yield from faults_in(a.fields, x.fields, present)


@functools.cache
def their_message(name, version):
    layout = Layout(name, version)
    return layout.flexible, theirs(layout, layout.fields)


def versions_of(table):
    return range(table["low"], table["high"] + 1)


def faults(api, table, side, version):
    is_flexible, fields = their_message(api + side, version)
    if not within(version, schema(api + side)["validVersions"]):
        yield "it does not exist"
    if is_flexible != (version >= table["flexible"]):
        yield f"it is {'' if is_flexible else 'not '}flexible"
    yield from faults_in(ours(table[side], version, is_flexible), fields, versions_of(table))


def test_every_layout_agrees_with_kafkas_schema_at_every_version():
    found = [
        f"{api}{side} v{version}: {fault}"
        for (api, table), side in itertools.product(tables().items(), SIDES)
        for version in versions_of(table)
        for fault in faults(api, table, side, version)
    ]
    assert not found, "\n".join(found)


def test_what_is_served_starts_at_kafkas_lowest_version():
    """Clients probe single old versions, and turn features off if one is missing."""
    for api, served in SERVED.items():
        assert (tables()[api]["low"], tables()[api]["high"]) == served, api
        assert not within(served[0] - 1, schema(f"{api}Request")["validVersions"]), api


def slips(rows, versions):
    """Breaks the rows in place, in one way at a time. Yields what it did, and a version to try."""
    for at, row in enumerate(rows):
        present = [v for v in versions if row["since"] <= v < row["before"]]
        if not present:  # A layout can serve several rows, each for some of its versions.
            continue
        first, last = present[0], present[-1]
        is_inlined = "fields" in row and not row["is_array"] and row["before"] <= versions[-1]
        changes = []
        if not row["is_bare"] and not is_inlined:
            changes.append(({"type": "int16" if row["type"] == "int32" else "int32"}, first))
            changes.append(({"tag": row.get("tag", 0) + 20}, first))
        if "tag" not in row:
            changes += [({"since": first + 1}, first), ({"before": last}, last)]
        if row["type"] != "records" and not is_inlined:
            changes.append(({"nullable_since": 0 if row["nullable_since"] > first else 99}, first))
        may_be_missing = present != list(versions) and row["name"] != "error"  # That one moves.
        has_twin = sum(other["name"] == row["name"] for other in rows) > 1
        if row.get("default") in (0, -1) and may_be_missing and not has_twin:
            changes.append(({"default": 7}, first))
        for change, version in changes:
            rows[at] = row | change
            yield f"{row['name']} with {change}", version
        rows[at] = row
        if at and rows[at - 1]["since"] <= last < rows[at - 1]["before"]:
            rows[at - 1], rows[at] = row, rows[at - 1]
            yield f"{row['name']} moved up", last
            rows[at - 1], rows[at] = rows[at], row
        if not row["is_bare"] and not is_inlined:
            yield from slips(row.get("fields", []), present)


def test_the_comparison_notices_a_slip_in_any_row():
    unnoticed, count = [], 0
    for (api, table), side in itertools.product(copy.deepcopy(tables()).items(), SIDES):
        for slip, version in slips(table[side], versions_of(table)):
            count += 1
            if not next(faults(api, table, side, version), None):
                unnoticed.append(f"{api}{side}: {slip}")
    assert count > 1000
    assert unnoticed == []
