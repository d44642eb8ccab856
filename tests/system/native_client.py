"""The native protocol, from nothing but common/proto/*.proto and docs/protocol.md."""

import functools
import itertools
import struct
import tempfile

from google.protobuf import descriptor_pb2, message_factory
from harness import ROOT, run
from kafka_client import Connection, Error, only

GREETING = b"MILL"
LENGTHS = struct.Struct(">II")


@functools.cache
def messages():
    """The message classes by name."""
    folder = ROOT / "common/proto"
    with tempfile.NamedTemporaryFile() as compiled:
        run("protoc", "-I", folder, "-o", compiled.name, *folder.glob("*.proto"))
        files = descriptor_pb2.FileDescriptorSet.FromString(compiled.read()).file
    return message_factory.GetMessages(files)


def envelope(**fields):
    return messages()["mr.Request"](**fields).SerializeToString()


def frame(head, payload=b""):
    return LENGTHS.pack(len(head), len(payload)) + head + payload


def produce_body(topic, *records, **fields):
    """The nth of `records` goes to partition n."""
    partitions = [{"index": n, "records": some} for n, some in enumerate(records)]
    return {"topics": [{"name": topic, "partitions": partitions}], **fields}


def fetch_body(topic, *offsets, **fields):
    partitions = [{"index": n, "offset": offset} for n, offset in enumerate(offsets)]
    return {"topics": [{"name": topic, "partitions": partitions}], **fields}


class NativeClient(Connection):
    def __init__(self, address):
        super().__init__(address)
        self.socket.sendall(GREETING)
        self.ids = itertools.count(1)

    def send(self, payload=b"", **body):
        request_id = next(self.ids)
        self.socket.sendall(frame(envelope(id=request_id, **body), payload))
        return request_id

    def receive(self):
        """The next response, whichever request it answers, and its payload."""
        head_length, payload_length = LENGTHS.unpack(self.read(LENGTHS.size))
        return messages()["mr.Response"].FromString(self.read(head_length)), self.read(
            payload_length
        )

    def call(self, payload=b"", **body):
        """Returns the response's body, and leaves its payload in `self.payload`."""
        request_id = self.send(payload, **body)
        response, self.payload = self.receive()
        assert (response.id, response.error) == (request_id, Error.NONE), response
        assert response.WhichOneof("body") == only(list(body))
        return getattr(response, response.WhichOneof("body"))

    def partitions(self, payload=b"", **body):
        """A call about one topic."""
        return only(self.call(payload, **body).topics).partitions
