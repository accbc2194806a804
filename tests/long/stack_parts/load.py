"""Open-loop load: Poisson arrivals, from clients that may time out and retry."""

import asyncio
import random
import time
from collections.abc import Callable
from typing import NamedTuple, Optional

from servers import HOST


class Patience(NamedTuple):
    timeout: float = 60
    retries: int = 0


class Outcome(NamedTuple):
    path: str
    start: float  # since 1970
    latency: Optional[float]  # None if every attempt failed
    attempts: int
    lateness: float  # of its start, which shows how busy the machine was


async def attempt(port: int, path: str, seed: int) -> bool:
    reader, writer = await asyncio.open_connection(HOST, port)
    try:
        writer.write(f"GET {path} HTTP/1.0\r\nX-Seed: {seed}\r\n\r\n".encode())
        return b" 200 " in (await reader.read())[:16]
    finally:
        writer.close()


async def request(port: int, path: str, seed: int, patience: Patience, due: float) -> Outcome:
    start, lateness = time.time(), time.monotonic() - due
    for attempts in range(1, patience.retries + 2):
        try:
            if await asyncio.wait_for(attempt(port, path, seed), patience.timeout):
                return Outcome(path, start, time.time() - start, attempts, lateness)
        except asyncio.TimeoutError:
            pass
    return Outcome(path, start, None, patience.retries + 1, lateness)


def shop_path(draws: random.Random) -> str:
    return draws.choices([f"/item/{draws.randrange(10_000)}", "/orders", "/report"], [75, 15, 10])[0]


async def offer(port: int, rate: float, seconds: float, patience: Patience, seed: str, choose_path: Callable[[random.Random], str] = shop_path) -> list[Outcome]:
    """The first request is sent at once."""
    draws = random.Random(seed)
    begin, due, requests = time.monotonic(), 0.0, []
    while due < seconds:
        await asyncio.sleep(begin + due - time.monotonic())
        path = choose_path(draws)
        requests.append(asyncio.create_task(request(port, path, draws.getrandbits(64), patience, begin + due)))
        due += draws.expovariate(rate)
    return await asyncio.gather(*requests)
