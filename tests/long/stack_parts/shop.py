"""The application, for gunicorn. Its work is sleeps, and it writes its own spans as OTLP JSON.

A request's X-Seed header decides its times, so that a retry asks for the same work again.
"""

import json
import math
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

SERVER, CLIENT = 2, 3

spans_file = os.open(os.environ["SHOP_SPANS"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
connection = import_module("psycopg2").connect(os.environ["SHOP_DATABASE"])
connection.autocommit = True


def attributes(pairs: dict[str, str]) -> list[dict[str, Any]]:
    return [{"key": key, "value": {"stringValue": value}} for key, value in pairs.items()]


class Request:
    def __init__(self, seed: str) -> None:
        self.draws = random.Random(seed)
        self.trace, self.root = os.urandom(16).hex(), os.urandom(8).hex()
        self.spans: list[dict[str, Any]] = []

    @contextmanager
    def span(self, name: str, kind: int, pairs: dict[str, str]) -> Iterator[None]:
        ids = {"spanId": self.root} if kind == SERVER else {"spanId": os.urandom(8).hex(), "parentSpanId": self.root}
        start = time.time_ns()
        yield
        times = {"startTimeUnixNano": str(start), "endTimeUnixNano": str(time.time_ns())}
        self.spans.append({"traceId": self.trace, "name": name, "kind": kind, "attributes": attributes(pairs), **ids, **times})

    def lognormal(self, mean: float, sigma: float) -> float:
        return self.draws.lognormvariate(math.log(mean) - sigma * sigma / 2, sigma)

    def query(self, table: str, mean: float) -> None:
        with self.span(f"SELECT {table}", CLIENT, {"db.system.name": "postgresql", "server.address": "db"}):
            connection.cursor().execute("SELECT pg_sleep(%s)", [self.lognormal(mean, 0.5)])

    def serve(self, route: str) -> None:
        time.sleep(0.010)
        if route == "/item/{id}":
            self.query("item", 0.030)
        elif route == "/orders":
            for _ in range(3):
                self.query("orders", 0.030)
        else:
            self.query("totals", 0.060)
            with self.span("POST", CLIENT, {"server.address": "render"}):
                time.sleep(self.lognormal(0.200, 0.3))


def application(environ: dict[str, str], start_response: Callable[..., object]) -> list[bytes]:
    path = environ["PATH_INFO"]
    if path != "/ready":
        route = "/item/{id}" if path.startswith("/item/") else path
        request = Request(environ["HTTP_X_SEED"])
        with request.span(f"GET {route}", SERVER, {"http.request.method": "GET", "http.route": route}):
            request.serve(route)
        batch = {"resource": {"attributes": attributes({"service.name": "shop"})}, "scopeSpans": [{"spans": request.spans}]}
        os.write(spans_file, json.dumps({"resourceSpans": [batch]}).encode() + b"\n")
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]
