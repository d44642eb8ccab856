"""The millrace command, aimed at one server."""

import json
import subprocess

from harness import CLI, Kafka, run


class Shell:
    """Runs the CLI against one server."""

    def __init__(self, server, cleanup, program=CLI):
        self.address = server.address
        self.cleanup = cleanup
        protocol = ["-X", "protocol=kafka"] if isinstance(server, Kafka) else []
        self.words = [str(program), "--bootstrap-server", server.address, *protocol]

    def __call__(self, *words, **options):
        return run(*self.words, *words, **options).stdout

    def fails(self, *words, code=1, **options):
        done = run(*self.words, *words, check=False, **options)
        assert done.returncode == code, done.stderr
        return done.stderr.decode()

    def json(self, *words):
        return json.loads(self(*words, "--json"))

    def records(self, *words):
        return [json.loads(line) for line in self("consume", *words, "-e", "--json").splitlines()]

    def store(self, topic, records):
        lines = "".join(json.dumps(record) + "\n" for record in records)
        self("produce", topic, "--json", "--keep-partition", input=lines.encode())

    def start(self, *words, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        # timeout relays signals and the exit status, and bounds a read of the output.
        command = ["timeout", "--foreground", "-s", "KILL", "60", *self.words, *map(str, words)]
        process = subprocess.Popen(command, **{**pipes, **options})
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.terminate)
        return process
