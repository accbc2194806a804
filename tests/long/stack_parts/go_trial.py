"""Records the Go stack, fits its light run and checks the others: go_trial.py KAPASITE STORE SECONDS [FOLDER]"""

import asyncio
import json
import random
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any, NamedTuple

from load import Patience, offer
from servers import HOST, database, free_port, make_folder, running

HAPROXY = """global
    log stdout format raw local0
defaults
    mode http
    log global
    option httplog
    timeout connect 5s
    timeout client 60s
    timeout server 60s
listen store
    bind {host}:{port}
    balance roundrobin
    option httpchk GET /healthz
"""
POPULARITY = [1 / rank for rank in range(1, 501)]


class Run(NamedTuple):
    name: str
    replicas: int
    connections: int
    pricers: int
    rate: float

    def settings(self) -> list[str]:
        fields = {"store.replicas": self.replicas, "postgres.per": "store", "postgres.workers": self.connections, "pricing.workers": self.pricers}
        return [f"--set={name}={value}" for name, value in fields.items()]


RUNS = [Run("light", 2, 8, 32, 8), Run("few-pricers", 2, 3, 5, 30), Run("few-connections", 2, 2, 8, 32), Run("more-replicas", 3, 2, 6, 36)]


def choose_path(draws: random.Random) -> str:
    return draws.choices([f"/product/{draws.choices(range(500), POPULARITY)[0]}", "/search", "/order"], [55, 30, 15])[0]


def listens(port: int) -> Callable[[], bool]:
    def is_ready() -> bool:
        with socket.socket() as client:
            return client.connect_ex((HOST, port)) == 0

    return is_ready


def collector(path: Path) -> HTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            with path.open("ab") as out:
                out.write(self.rfile.read(int(self.headers["Content-Length"])) + b"\n")
            self.send_response(202)
            self.end_headers()

        def log_message(self, *_: Any) -> None:
            pass

    server = HTTPServer((HOST, 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def record(folder: Path, store: str, postgres: int, run: Run, seconds: float) -> None:
    """Leaves spans.json, and the log in haproxy.out."""
    spans = collector(make_folder(folder) / "spans.json").server_port
    with ExitStack() as servers:

        def start(*words: Any) -> int:
            port = free_port()
            servers.enter_context(running(folder, [str(word).format(port=port) for word in words], listens(port)))
            return port

        redis = start("/usr/bin/redis-server", "--port", "{port}", "--bind", HOST, "--save", "")
        callees = start(store, "pricing", "{port}", spans, run.pricers), start(store, "payments", "{port}")
        replicas = [start(store, "store", "{port}", spans, run.connections, postgres, redis, *callees) for _ in range(run.replicas)]
        front = free_port()
        backends = "".join(f"    server s{port} {HOST}:{port} check\n" for port in replicas)
        (folder / "haproxy.cfg").write_text(HAPROXY.format(host=HOST, port=front) + backends)
        servers.enter_context(running(folder, ["/usr/sbin/haproxy", "-db", "-f", "haproxy.cfg"], listens(front)))
        asyncio.run(offer(front, run.rate, seconds, Patience(), run.name, choose_path))
        time.sleep(2)  # for the last batches of spans


def main(command: str, store: str, seconds: str, kept: str = "") -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = make_folder(Path(kept or scratch))
        with database(make_folder(Path(scratch)) / "postgres") as port, ThreadPoolExecutor(len(RUNS)) as threads:
            list(threads.map(lambda run: record(folder / run.name, store, port, run, float(seconds)), RUNS))

        def ask(*words: str) -> Any:
            return json.loads(subprocess.check_output([command, "service", *words, "--format=json"], cwd=folder))

        ask("fit", "light/spans.json", "--output", "store.yaml")
        worst = 0.0
        for run in RUNS[1:]:
            errors = ask("check", "store.yaml", f"{run.name}/haproxy.out", *run.settings())["error"]
            print(f"{run.name:<18}", *(f"{key} {errors[key]:+6.1%}  " for key in ("mean", "p50", "p99")))
            worst = max(worst, *(abs(errors[key]) for key in ("mean", "p50", "p99")))
    if worst > 0.1:
        sys.exit("a figure is over 10% off")


if __name__ == "__main__":
    main(*sys.argv[1:])
