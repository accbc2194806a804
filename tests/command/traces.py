"""A plain model that runs a service with no limits, and writes its spans in each format."""

import json
import math
import random
from dataclasses import dataclass, field
from typing import Any, Optional

Json = dict[str, Any]
EPOCH_US = 1_750_000_000_000_000


@dataclass
class Span:
    trace: int
    id: int
    parent: int
    kind: str
    service: str
    name: str
    start: int  # microseconds
    duration: int = 0
    tags: dict[str, str] = field(default_factory=dict)
    resource: tuple[tuple[str, str], ...] = ()  # beside the service's name; in OTLP alone
    state: str = ""


class Service:
    """Runs the `operations` of a model file. The pools in `silent` leave only their callers' spans."""

    def __init__(self, operations: Json, silent: tuple[str, ...] = (), seed: int = 1) -> None:
        self.operations, self.silent = operations, silent
        self.draws = random.Random(seed)
        self.spans: list[Span] = []

    def draw(self, time: str) -> int:
        shape, _, mean = time.removesuffix("ms").rpartition(":")
        return round(1000 * (self.draws.expovariate(1 / float(mean)) if shape == "exp" else float(mean)))

    def open(self, parent: Optional[Span], kind: str, service: str, name: str, start: int) -> Span:
        trace = parent.trace if parent else self.draws.getrandbits(128)
        self.spans.append(Span(trace, self.draws.getrandbits(64), parent.id if parent else 0, kind, service, name, start))
        return self.spans[-1]

    def call(self, caller: Span, step: Any, now: int) -> int:
        step = step if isinstance(step, dict) else {"call": step}
        for _ in range(step.get("times", 1) if self.draws.random() < step.get("chance", 1) else 0):
            pool = self.operations[step["call"]].get("pool")
            if pool is None:
                now = self.steps(caller, step["call"], now)
                continue
            client = self.open(caller, "client", caller.service, step["call"], now)
            client.tags["server.address"] = pool
            now = self.steps(client, step["call"], now) if pool in self.silent else self.serve(client, step["call"], now)
            client.duration = now - client.start
        return now

    def steps(self, span: Span, name: str, now: int) -> int:
        for step in self.operations[name]["steps"]:
            if "parallel" in step:
                now = max(self.call(span, each, now + 40 * turn) for turn, each in enumerate(step["parallel"]))
            elif "one-of" in step:
                now = self.call(span, self.draws.choice(step["one-of"]), now)
            elif "call" in step:
                now = self.call(span, step, now)
            else:
                now += self.draw(step.get("work") or step["wait"])
        return now

    def serve(self, parent: Optional[Span], name: str, now: int) -> int:
        span = self.open(parent, "server", self.operations[name]["pool"], name if parent else f"GET /{name}", now)
        span.duration = self.steps(span, name, now) - now
        return now + span.duration

    def run(self, mix: dict[str, float], rate: float, requests: int) -> list[Span]:
        now = EPOCH_US
        for name in self.draws.choices(list(mix), list(mix.values()), k=requests):
            now += math.ceil(1e6 * self.draws.expovariate(rate))
            self.serve(None, name, now)
        return self.spans


def otlp_span(span: Span) -> Json:
    return {
        "traceId": f"{span.trace:032x}",
        "spanId": f"{span.id:016x}",
        "parentSpanId": f"{span.parent:016x}" if span.parent else "",
        "traceState": span.state,
        "name": span.name,
        "kind": ["internal", "server", "client", "producer", "consumer"].index(span.kind) + 1,
        "startTimeUnixNano": str(span.start * 1000),
        "endTimeUnixNano": str((span.start + span.duration) * 1000),
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in span.tags.items()],
    }


def otlp(spans: list[Span]) -> Json:
    return {
        "resourceSpans": [
            {
                "resource": {"attributes": [{"key": key, "value": {"stringValue": value}} for key, value in (("service.name", service), *more)]},
                "scopeSpans": [{"scope": {"name": "test"}, "spans": [otlp_span(each) for each in spans if (each.service, each.resource) == (service, more)]}],
            }
            for service, more in dict.fromkeys((span.service, span.resource) for span in spans)
        ]
    }


def otlp_lines(spans: list[Span], batch: int = 50) -> str:
    return "".join(json.dumps(otlp(spans[at : at + batch])) + "\n" for at in range(0, len(spans), batch))


def jaeger(spans: list[Span]) -> Json:
    traces: dict[int, Json] = {}
    for span in spans:
        trace_id = f"{span.trace:x}"
        trace = traces.setdefault(span.trace, {"traceID": trace_id, "spans": [], "processes": {}})
        known = [key for key, process in trace["processes"].items() if process["serviceName"] == span.service]
        process = known[0] if known else f"p{len(trace['processes']) + 1}"
        trace["processes"][process] = {"serviceName": span.service, "tags": [{"key": "ip", "type": "string", "value": "10.0.0.1"}]}
        trace["spans"].append(
            {
                "traceID": trace_id,
                "spanID": f"{span.id:016x}",
                "operationName": span.name,
                "references": [{"refType": "CHILD_OF", "traceID": trace_id, "spanID": f"{span.parent:x}"}] * (span.parent != 0),
                "startTime": span.start,
                "duration": span.duration,
                "tags": [{"key": key, "type": "string", "value": value} for key, value in {"span.kind": span.kind, **span.tags}.items()],
                "logs": [{"timestamp": 1, "fields": [{"key": "error", "type": "bool", "value": True}]}],
                "processID": process,
            }
        )
    return {"data": list(traces.values()), "errors": None}


def zipkin(spans: list[Span]) -> list[Json]:
    """A server span has the ids of its client span."""
    by_id = {span.id: span for span in spans}

    def shared(span: Span) -> Span:
        return by_id[span.parent] if span.kind == "server" and span.parent else span

    return [
        {
            "traceId": f"{span.trace:032x}",
            "id": f"{shared(span).id:016x}",
            **({"parentId": f"{shared(by_id[shared(span).parent]).id:016x}"} if span.parent else {}),
            "kind": span.kind.upper(),
            "name": span.name,
            "timestamp": span.start,
            "duration": span.duration,
            "localEndpoint": {"serviceName": span.service},
            "tags": span.tags,
        }
        for span in spans
    ]
