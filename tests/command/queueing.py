"""Queueing theory, for expected values. Times are in seconds."""

import math


def erlang_b(workers: int, load: float) -> float:
    blocked = 1.0
    for count in range(1, workers + 1):
        blocked = load * blocked / (count + load * blocked)
    return blocked


def erlang_c(workers: int, load: float) -> float:
    blocked = erlang_b(workers, load)
    return blocked / (1 - load / workers * (1 - blocked))


def share_waiting_past(time: float, workers: int, rate: float, service: float) -> float:
    return erlang_c(workers, rate * service) * math.exp(-(workers / service - rate) * time)


def share_slower_than(time: float, workers: int, rate: float, service: float) -> float:
    """Of M/M/c: a service, after an exponential wait for those who wait at all."""
    waiting, spare, time = erlang_c(workers, rate * service), workers - rate * service + 1e-7, time / service
    with_wait = (spare * math.exp(-time) - math.exp(-spare * time)) / (spare - 1)
    return (1 - waiting) * math.exp(-time) + waiting * with_wait


def p99_latency(workers: int, rate: float, service: float) -> float:
    low, high = 0.0, 1e6 * service
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if share_slower_than(middle, workers, rate, service) > 0.01 else (low, middle)
    return high


def mean_wait_of_clients(clients: int, think: float, workers: int, service: float) -> float:
    """The machine-repair model, which holds for any shape of think time."""
    logs = [0.0]
    for present in range(1, clients):
        logs.append(logs[-1] + math.log((clients - present) / think * service / min(present, workers)))
    most = max(logs)
    odds = [math.exp(each - most) for each in logs]
    ahead = sum(each * max(present - workers + 1, 0) for present, each in enumerate(odds)) / sum(odds)
    return ahead * service / workers


def fewest_for_p99_wait(limit: float, rate: float, service: float) -> int:
    workers = math.floor(rate * service) + 1
    while share_waiting_past(limit, workers, rate, service) > 0.01:
        workers += 1
    return workers
