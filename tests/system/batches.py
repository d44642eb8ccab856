"""Builds and reads record batches of format v2, sound or deliberately not."""

import collections
import ctypes
import gzip
import struct
import time

from kafka_codec import Reader, uvarint

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]  # In the order of their numbers.
CODEC_MASK = 0x07
LOG_APPEND_TIME = 0x08
TRANSACTIONAL = 0x10
CONTROL = 0x20
SOME_TIME = (int(time.time()) // 86400 - 1) * 86_400_000  # Past, but well within retention.

HEADER = struct.Struct(">qiibIhiqqqhii")
CRC_END = 21  # The checksum covers everything after itself.
Header = collections.namedtuple(
    "Header",
    "base_offset length leader_epoch magic crc attributes last_offset_delta base_timestamp "
    "max_timestamp producer_id producer_epoch base_sequence count",
)
Record = collections.namedtuple(
    "Record", "value key headers timestamp offset", defaults=(None, (), SOME_TIME, None)
)

_isal = ctypes.CDLL("libisal.so.2")
_size = ctypes.c_size_t


def crc32c(data):
    return ~_isal.crc32_iscsi(data, len(data), -1) & 0xFFFFFFFF


def compress(codec, data):
    """`snappy` is one raw block, as librdkafka writes it; `xerial` is Java's framing of it."""
    if codec == "none":
        return data
    if codec == "gzip":
        return gzip.compress(data, 1, mtime=0)
    if codec == "xerial":
        blocks = [compress("snappy", data[at : at + 32768]) for at in range(0, len(data), 32768)]
        body = b"".join(struct.pack(">i", len(block)) + block for block in blocks)
        return b"\x82SNAPPY\0" + struct.pack(">ii", 1, 1) + body
    out = ctypes.create_string_buffer(2 * len(data) + 1024)
    room, size = _size(len(out)), _size(len(data))
    if codec == "snappy":
        ctypes.CDLL("libsnappy.so.1").snappy_compress(data, size, out, ctypes.byref(room))
        return out.raw[: room.value]
    if codec == "zstd":
        return out[: ctypes.CDLL("libzstd.so.1").ZSTD_compress(out, room, data, size, 1)]
    # LZ4F_preferences_t, asking for the independent blocks that Kafka requires.
    preferences = struct.pack("=ii48x", 0, 1)
    return out[: ctypes.CDLL("liblz4.so.1").LZ4F_compressFrame(out, room, data, size, preferences)]


def varint(number):
    return uvarint(number << 1 ^ number >> 63)


def _sized(data):
    return varint(-1) if data is None else varint(len(data)) + data


def encode_record(record, offset_delta, base_timestamp=SOME_TIME):
    parts = [b"\0", varint(record.timestamp - base_timestamp), varint(offset_delta)]
    parts += [_sized(record.key), _sized(record.value), varint(len(record.headers))]
    parts += [_sized(key) + _sized(value) for key, value in record.headers]
    return _sized(b"".join(parts))


def batch(*records, codec="none", body=None, **overrides):
    """Takes records or bare values. `body` and any Header field replace what would be right."""
    records = [r if isinstance(r, Record) else Record(r) for r in records]
    base_timestamp = records[0].timestamp
    if body is None:
        encoded = (encode_record(r, n, base_timestamp) for n, r in enumerate(records))
        body = compress(codec, b"".join(encoded))
    header = Header(
        base_offset=0,
        length=HEADER.size - 12 + len(body),
        leader_epoch=-1,
        magic=2,
        crc=0,
        attributes=CODECS.index("snappy" if codec == "xerial" else codec),
        last_offset_delta=len(records) - 1,
        base_timestamp=base_timestamp,
        max_timestamp=max(r.timestamp for r in records),
        producer_id=-1,
        producer_epoch=-1,
        base_sequence=-1,
        count=len(records),
    )._replace(**overrides)
    data = HEADER.pack(*header) + body
    return data if "crc" in overrides else with_crc(data)


def with_crc(data):
    covered = data[CRC_END:]
    return data[: CRC_END - 4] + struct.pack(">I", crc32c(covered)) + covered


def split(data):
    """Returns (header, body) for each batch, with its CRC checked. A fetch may end in mid-batch."""
    found = []
    at = 0
    while at + HEADER.size <= len(data):
        header = Header(*HEADER.unpack_from(data, at))
        end = at + 12 + header.length
        if end > len(data):
            break
        assert header.crc == crc32c(data[at + CRC_END : end]), f"bad CRC in {header}"
        found.append((header, data[at + HEADER.size : end]))
        at = end
    return found


def records_in(data):
    """The records of uncompressed batches."""
    return [record for _, records in with_records(data) for record in records]


def with_records(data):
    """Returns (header, records) for each of some uncompressed batches."""
    return [(header, list(_decode(header, Reader(body)))) for header, body in split(data)]


def _decode(header, reader):
    def number():
        zigzag = reader.uvarint()
        return zigzag >> 1 ^ -(zigzag & 1)

    def sized():
        length = number()
        return None if length == -1 else reader.take(length)

    assert header.attributes & CODEC_MASK == 0
    for _ in range(header.count):
        number()
        reader.take(1)
        timestamp, offset = header.base_timestamp + number(), header.base_offset + number()
        key, value = sized(), sized()
        headers = tuple((sized(), sized()) for _ in range(number()))
        yield Record(value, key, headers, timestamp, offset)
    reader.finish()
