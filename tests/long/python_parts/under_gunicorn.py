"""Stampedes and killed workers under a real gunicorn, with four workers of each kind."""

import collections
import http.client
import itertools
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import kapasite

WORKERS, REQUESTS, KEYS, KILLS = 4, 24, 200, 10
APPLICATIONS = {"sync": "wsgi", "gevent": "wsgi", "uvicorn.workers.UvicornH11Worker": "asgi"}


def until(condition):
    end = time.monotonic() + 50
    while not condition():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.005)


class Site:
    def __init__(self, port, cache, is_sync):
        self.port, self.cache, self.is_sync = port, cache, is_sync
        self.clients = ThreadPoolExecutor(REQUESTS)

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=50)

    def ask_on(self, connection, path):
        """The worker and its answer, or None if it died."""
        try:
            connection.request("GET", path)
            response = connection.getresponse()
        except ConnectionError:
            return None
        assert response.status == 200, response.read()
        return response.read().decode().split()

    def ask(self, path, connection=None):
        with closing(connection or self.connect()) as opened:
            return self.ask_on(opened, path)

    def connect_to_all(self):
        """As many connections to each worker, since one that has a loop may accept them all. A
        sync worker closes its own, and then takes one request at a time."""
        kept: dict[str, list[http.client.HTTPConnection]] = collections.defaultdict(list)

        def has_enough():
            fresh = [self.connect() for _ in range(REQUESTS)]
            replies = self.clients.map(self.ask_on, fresh, ["/ping/-"] * REQUESTS)
            for connection, (worker, _) in zip(fresh, replies, strict=True):
                if len(kept[worker]) < REQUESTS // WORKERS:
                    kept[worker].append(connection)
                else:
                    connection.close()
            return sum(map(len, kept.values())) == REQUESTS

        until(has_enough)
        return list(itertools.chain(*kept.values()))

    def stampede(self, action, kills_loader):
        name = f"{action}-{kills_loader}"
        waiters = WORKERS - 1 if self.is_sync else REQUESTS - 1
        replies = self.clients.map(
            self.ask, [f"/{action}/{name}"] * REQUESTS, self.connect_to_all()
        )
        if not self.is_sync and action == "get_or_set":
            waiters = WORKERS - 1  # a worker has only a few threads for plain functions
        until(lambda: self.cache.stats()["waiting"] >= waiters and f"loads of {name}" in self.cache)
        if not self.is_sync:
            assert all(self.ask("/ping/-") for _ in range(40)), "waiting blocked a worker"
        if kills_loader:
            os.kill(self.cache[f"loader of {name}"], signal.SIGKILL)
            until(lambda: self.cache[f"loads of {name}"] == 2)
        self.cache[f"end {name}"] = True
        answered = [reply for reply in replies if reply is not None]
        loads = 2 if kills_loader else 1
        results = {result for _, result in [*answered, self.ask(f"/{action}/{name}")]}
        assert (results, self.cache[f"loads of {name}"]) == ({str(loads)}, loads), results
        workers = len({worker for worker, _ in answered})
        # Only the killed worker's own requests are lost.
        lost = kills_loader * (1 if self.is_sync else REQUESTS // WORKERS)
        assert len(answered) == REQUESTS - lost and workers >= WORKERS - kills_loader
        print(
            f"  {action}: {len(answered)} answers from {workers} workers, {loads} load(s)", end=""
        )
        print(", of which the first was killed" if kills_loader else "")

    def kill_writers(self):
        assert all(self.clients.map(self.ask, [f"/set/{key}" for key in range(KEYS)]))
        for _ in range(KILLS):
            self.cache.delete("churner")
            reply = self.clients.submit(self.ask, "/churn/busy")
            until(lambda: "churner" in self.cache)
            os.kill(self.cache["churner"], signal.SIGKILL)
            assert reply.result() is None
        replies = self.clients.map(self.ask, [f"/get/{key}" for key in range(KEYS)])
        assert [result for _, result in replies] == ["True"] * KEYS
        print(f"  {KILLS} workers killed while writing: all {KEYS} entries are whole")


def check(kind, *options):
    print(kind, *options, flush=True)
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as folder,
        socket.create_server(("127.0.0.1", 0), backlog=128) as listener,
    ):
        command = [sys.executable, "-m", "gunicorn", "--bind", f"fd://{listener.fileno()}"]
        command += ["-w", str(WORKERS), "-k", kind, "--log-level", "error"]
        command += ["--timeout", "99", "--keep-alive", "99"]
        server = subprocess.Popen(
            [*command, *options, f"shop:{APPLICATIONS[kind]}"],
            cwd=Path(__file__).parent,
            env=os.environ | {"SHOP_CACHE": f"{folder}/cache"},
            pass_fds=[listener.fileno()],
        )
        try:
            site = Site(listener.getsockname()[1], None, kind == "sync")
            for connection in site.connect_to_all():  # so that it is they who create the cache
                connection.close()
            site.cache = kapasite.Cache(path=f"{folder}/cache")
            for action, kills_loader in itertools.product(["memoize", "get_or_set"], [False, True]):
                site.stampede(action, kills_loader)
            site.kill_writers()
        finally:
            server.send_signal(signal.SIGQUIT)
            server.wait()


if __name__ == "__main__":
    for worker_kind in APPLICATIONS:
        check(worker_kind)
        check(worker_kind, "--preload")
