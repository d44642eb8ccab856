"""Enough of ZooKeeper's protocol to look at our nodes as another of its users would."""

import struct

from kafka_client import Connection

DELETE, GET_DATA, GET_CHILDREN, AUTH = 2, 4, 8, 100
NO_AUTH = -102


def text(value):
    return struct.pack(">i", len(value)) + value.encode()


class ZooKeeperClient(Connection):
    """Paths are below the address's chroot."""

    def __init__(self, address, credential=None):
        server, slash, chroot = address.partition("/")
        super().__init__(server)
        self.chroot = slash + chroot
        self.exchange(struct.pack(">iqiqi16x", 0, 0, 30000, 0, 16))
        if credential:
            self.exchange(struct.pack(">iii", -4, AUTH, 0) + text("digest") + text(credential))

    def exchange(self, request):
        self.socket.sendall(struct.pack(">i", len(request)) + request)
        return self.read(*struct.unpack(">i", self.read(4)))

    def call(self, operation, path, rest=b"\0"):
        """Returns the error code and the body."""
        reply = self.exchange(struct.pack(">ii", 1, operation) + text(self.chroot + path) + rest)
        return struct.unpack_from(">i", reply, 12)[0], reply[16:]

    def get(self, path):
        error, body = self.call(GET_DATA, path)
        assert not error, (path, error)
        return body[4 : 4 + struct.unpack_from(">i", body)[0]]

    def delete(self, path):
        return self.call(DELETE, path, struct.pack(">i", -1))[0]

    def walk(self, path=""):
        """The path and all below it."""
        error, body = self.call(GET_CHILDREN, path)
        assert not error, (path, error)
        paths, at = [path], 4
        while at < len(body):
            end = at + 4 + struct.unpack_from(">i", body, at)[0]
            paths += self.walk(f"{path}/{body[at + 4 : end].decode()}")
            at = end
        return paths
