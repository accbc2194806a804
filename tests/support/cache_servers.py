"""Real cache servers, started for a test and stopped after it, each with a small client."""

import contextlib
import getpass
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Union

Word = Union[str, bytes, int]


@contextlib.contextmanager
def running(command: list[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Redis:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.replies = connection.makefile("rb")

    def send(self, commands: Sequence[Sequence[Word]]) -> list[Any]:
        """An error comes back as its text."""
        parts = []
        for command in commands:
            words = [word if isinstance(word, bytes) else str(word).encode() for word in command]
            parts += [b"*%d\r\n" % len(words), *(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)]
        self.connection.sendall(b"".join(parts))
        return [self.reply() for _ in commands]

    def reply(self) -> Any:
        line = self.replies.readline()
        kind, rest = line[:1], line[1:-2]
        if kind in b"+-" and line:
            return rest
        size = int(rest)
        if kind == b":":
            return size
        if size < 0:
            return None
        return self.replies.read(size + 2)[:-2] if kind == b"$" else [self.reply() for _ in range(size)]

    def counts(self) -> dict[str, int]:
        pairs = re.findall(r"^(\w+):(\d+)\r$", self.send([["INFO"]])[0].decode(), re.MULTILINE)
        return {name: int(count) for name, count in pairs}

    @contextlib.contextmanager
    def captured(self, path: Path) -> Iterator[None]:
        """Writes what redis-cli monitor shows of the commands that are sent meanwhile."""
        port = str(self.connection.getpeername()[1])
        with path.open("wb") as out, running(["redis-cli", "-h", "127.0.0.1", "-p", port, "monitor"], stdout=out):
            wait_for_ending(path, b"OK\n")
            yield
            self.send([["ECHO", "the end"]])
            wait_for_ending(path, b'"the end"\n')


def footprint_of(server: Redis) -> str:
    """Its name and version, as --count-as takes them. Valkey also claims a version of Redis."""
    versions = dict(re.findall(r"(redis|valkey)_version:(\S+)", server.send([["INFO", "server"]])[0].decode()))
    return "-".join(max(versions.items()))


def wait_for_ending(path: Path, ending: bytes) -> None:
    for _ in range(6000):
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - len(ending)))
            if file.read() == ending:
                return
        time.sleep(0.01)
    raise TimeoutError(f"{path} never ended with {ending!r}")


@contextlib.contextmanager
def redis_server(*options: str) -> Iterator[Redis]:
    """On loopback. It is called only once it has said that the port is its own."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", *options]
    with tempfile.TemporaryDirectory() as folder, running(command, cwd=folder, stdout=subprocess.PIPE) as server:
        assert server.stdout
        if not any(b"ready to accept" in line.lower() for line in server.stdout):
            raise RuntimeError("redis-server did not start")
        with socket.create_connection(("127.0.0.1", port)) as connection:
            client = Redis(connection)
            with client.replies:
                yield client


class Memcached:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.replies = connection.makefile("rb")

    def tell(self, *lines: str) -> None:
        """For a command that ends with noreply, and its data."""
        self.connection.sendall("".join(line + "\r\n" for line in lines).encode())

    def found(self, line: str) -> set[str]:
        """The keys that a get or a gat finds. No value may hold a line break."""
        self.tell(line)
        answers = iter(self.replies.readline, b"END\r\n")
        keys = set()
        for answer in answers:
            keys.add(answer.split()[1].decode())
            next(answers)
        return keys


@contextlib.contextmanager
def memcached_server(*options: str) -> Iterator[Memcached]:
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as connection:
        path = f"{folder}/socket"
        with running(["memcached", "-s", path, "-u", getpass.getuser(), "-t", "1", *options]) as server:
            while connection.connect_ex(path):
                if server.poll() is not None:
                    raise RuntimeError("memcached did not start")
                time.sleep(0.01)
            client = Memcached(connection)
            with client.replies:
                yield client
