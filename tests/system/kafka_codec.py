"""Kafka's messages, laid out by the JSON schemas inside Kafka's own client jar.

It shares nothing with the broker's tables, so a slip in them shows. Fields have the schemas'
names in snake case. A request is made of dicts, in which a field that is left out takes its
default and one that the version lacks is dropped. A response is read into namespaces, strictly.
"""

import functools
import io
import json
import re
import struct
import types
import zipfile

from harness import kafka_jars

NO_ID = bytes(16)
FIXED = {"bool": "?", "int8": "b", "int16": "h", "int32": "i", "int64": "q", "uuid": "16s"}


@functools.cache
def schema(name):
    with zipfile.ZipFile(next(kafka_jars().glob("kafka-clients-*.jar"))) as jar:
        text = jar.read(f"common/message/{name}.json").decode()
    return json.loads(re.sub(r"(?m)^\s*//.*$", "", text))


def api_key(api):
    return schema(f"{api}Request")["apiKey"]


@functools.cache
def within(version, versions):
    if versions == "none":
        return False
    low, _, high = versions.rstrip("+").partition("-")
    return int(low) <= version and (versions.endswith("+") or version <= int(high or low))


@functools.cache
def snake_case(name):
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def default(field):
    kind, text = field["type"], str(field.get("default", ""))
    if text == "null":
        return None
    if kind == "bool":
        return text.lower() == "true"
    if kind.startswith("int"):
        return int(text or "0", 0)
    return [] if kind.startswith("[]") else {"string": text, "uuid": NO_ID, "bytes": b""}.get(kind)


def uvarint(number):
    out = bytearray()
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


class Reader(io.BytesIO):
    def take(self, count):
        data = self.read(count)
        assert len(data) == count, f"wanted {count} bytes, and {len(data)} are left"
        return data

    def fixed(self, code):
        return struct.unpack(f">{code}", self.take(struct.calcsize(code)))[0]

    def uvarint(self):
        number = shift = 0
        while (byte := self.take(1)[0]) & 0x80:
            number |= (byte & 0x7F) << shift
            shift += 7
        return number | byte << shift

    def finish(self):
        rest = self.read()
        assert not rest, f"bytes are left over: {rest[:64]!r}"


class Layout:
    """One message at one version."""

    def __init__(self, name, version):
        self.fields = schema(name)["fields"]
        self.common = {s["name"]: s["fields"] for s in schema(name).get("commonStructs", ())}
        self.version = version
        self.flexible = within(version, schema(name)["flexibleVersions"])

    def split(self, fields):
        """This version's fields: the plain ones in order, and the tagged ones by tag."""
        present = [field for field in fields if within(self.version, field["versions"])]
        tagged = {int(field["tag"]): field for field in present if "tag" in field}
        return [field for field in present if "tag" not in field], tagged

    def is_compact(self, field):
        return self.flexible and within(self.version, field.get("flexibleVersions", "0+"))

    def is_nullable(self, field):
        return within(self.version, field.get("nullableVersions", "none"))

    def is_optional_struct(self, field):
        return field["type"][0].isupper() and self.is_nullable(field)

    def members(self, field):
        """The fields of a struct, or of the structs of an array."""
        return field.get("fields") or self.common[field["type"].removeprefix("[]")]

    def write_struct(self, fields, values):
        """The key `tags` holds tagged fields that the schema does not know, as {tag: bytes}."""
        unknown = set(values) - {snake_case(field["name"]) for field in fields} - {"tags"}
        assert not unknown, f"no such fields: {unknown}"

        def write(field):
            value = values.get(snake_case(field["name"]), default(field))
            return self.write_value(field, field["type"], value)

        plain, tagged = self.split(fields)
        parts = [write(field) for field in plain]
        if self.flexible:
            tags = {tag: write(f) for tag, f in tagged.items() if snake_case(f["name"]) in values}
            tags.update(values.get("tags", {}))
            parts.append(uvarint(len(tags)))
            parts += [uvarint(tag) + uvarint(len(tags[tag])) + tags[tag] for tag in sorted(tags)]
        return b"".join(parts)

    def write_value(self, field, kind, value):
        if kind in FIXED:
            return struct.pack(f">{FIXED[kind]}", value)
        if kind[0].isupper():
            if not self.is_optional_struct(field):
                return self.write_struct(self.members(field), value or {})
            return (
                b"\xff" if value is None else b"\1" + self.write_struct(self.members(field), value)
            )
        if isinstance(value, str):
            value = value.encode(errors="surrogateescape")
        length = -1 if value is None else len(value)
        if kind.startswith("[]"):
            value = b"".join(self.write_value(field, kind[2:], item) for item in value or ())
        if self.is_compact(field):
            return uvarint(length + 1) + (value or b"")
        return struct.pack(">h" if kind == "string" else ">i", length) + (value or b"")

    def read_struct(self, fields, reader):
        values = {snake_case(field["name"]): default(field) for field in fields}
        plain, tagged = self.split(fields)
        for field in plain:
            values[snake_case(field["name"])] = self.read_value(field, field["type"], reader)
        for _ in range(reader.uvarint() if self.flexible else 0):
            field = tagged[reader.uvarint()]
            inner = Reader(reader.take(reader.uvarint()))
            values[snake_case(field["name"])] = self.read_value(field, field["type"], inner)
            inner.finish()
        return types.SimpleNamespace(**values)

    def read_value(self, field, kind, reader):
        if kind in FIXED:
            return reader.fixed(FIXED[kind])
        if kind[0].isupper():
            is_null = self.is_optional_struct(field) and reader.fixed("b") < 0
            return None if is_null else self.read_struct(self.members(field), reader)
        if self.is_compact(field):
            length = reader.uvarint() - 1
        else:
            length = reader.fixed("h" if kind == "string" else "i")
        if length == -1:
            assert self.is_nullable(field), f"{field['name']} is null at version {self.version}"
            return None
        if kind.startswith("[]"):
            return [self.read_value(field, kind[2:], reader) for _ in range(length)]
        data = reader.take(length)
        return data.decode() if kind == "string" else data


def encode_request(api, version, correlation_id, values, client_id="test"):
    """A whole frame, with its length."""
    body = Layout(f"{api}Request", version)
    header = Layout("RequestHeader", 2 if body.flexible else 1)
    head = {
        "request_api_key": api_key(api),
        "request_api_version": version,
        "correlation_id": correlation_id,
        "client_id": client_id,
    }
    return framed(header.write_struct(header.fields, head) + body.write_struct(body.fields, values))


def decode_response(api, version, data):
    """Takes a frame without its length. Returns the correlation id and the body."""
    body = Layout(f"{api}Response", version)
    header = Layout("ResponseHeader", 1 if body.flexible and api != "ApiVersions" else 0)
    reader = Reader(data)
    correlation_id = header.read_struct(header.fields, reader).correlation_id
    response = body.read_struct(body.fields, reader)
    reader.finish()
    return correlation_id, response


def framed(data):
    return struct.pack(">i", len(data)) + data
