"""Appends to partition 0 of a topic and prints it, with nothing but the installed .proto files.

protos=$(pkg-config --variable=protodir millrace)
protoc -I "$protos" --python_out=. "$protos"/*.proto
PYTHONPATH=. python3 plain_client.py localhost:9092 orders tea coffee
"""

import socket
import struct
import sys
from typing import Any

from millrace_pb2 import Request, Response


def call(address: tuple[str, int], **body: object) -> Any:
    envelope = Request(id=1, **body).SerializeToString()
    with socket.create_connection(address) as broker, broker.makefile("rb") as replies:
        broker.sendall(b"MILL" + struct.pack(">II", len(envelope), 0) + envelope)
        envelope_bytes, _payload_bytes = struct.unpack(">II", replies.read(8))
        response = checked(Response.FromString(replies.read(envelope_bytes)))
    return getattr(response, response.WhichOneof("body"))


def checked(result: Any) -> Any:
    if result.error:
        sys.exit(f"error {result.error}: {result.error_message}")
    return result


host, port = sys.argv[1].rsplit(":", 1)
topic, values = sys.argv[2], sys.argv[3:]

cluster = call((host, int(port)), metadata={"topics": [{"name": topic}]})
leader_id = checked(cluster.topics[0]).partitions[0].leader
leader = next((b.host, b.port) for b in cluster.brokers if b.id == leader_id)

if values:
    records = {"list": [{"value": value.encode()} for value in values]}
    write = {"topics": [{"name": topic, "partitions": [{"index": 0, "records": records}]}]}
    checked(call(leader, produce=write).topics[0].partitions[0])

read = {"as_list": True, "topics": [{"name": topic, "partitions": [{"index": 0, "offset": 0}]}]}
for record in checked(call(leader, fetch=read).topics[0].partitions[0]).records.list:
    print(record.offset, record.value.decode())
