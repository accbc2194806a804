"""Values of every type and encoding, for checking what a key takes in Redis and in Valkey."""

from support.cache_servers import Word


def fields(count: int, size: int) -> list[str]:
    return [word for index in range(count) for word in (f"field{index}", "v" * size)]


def timed_fields(count: int) -> list[list[Word]]:
    return [["HSET", *fields(count, 20)], ["HEXPIRE", 600, "FIELDS", count, *fields(count, 0)[::2]]]


def scores(count: int) -> list[Word]:
    return [word for index in range(count) for word in (f"{1_700_000_000 + index}", f"user{index}")]


# Each side of each limit between Redis's encodings: how many keys, and what each is sent.
SHAPES: dict[str, tuple[int, list[list[Word]]]] = {
    "integer": (12_000, [["SET", 123_456]]),
    "counter with a TTL": (6000, [["INCR"], ["EXPIRE", 600]]),
    "short string": (12_000, [["SET", "v" * 20]]),
    "short string with a TTL": (12_000, [["SET", "v" * 30, "EX", 600]]),
    "string of 100": (12_000, [["SET", "v" * 100]]),
    "string of 200 with a TTL": (6000, [["SET", "v" * 200, "EX", 600]]),
    "long string": (300, [["SET", "v" * 20_000]]),
    "hash of 8": (3000, [["HSET", *fields(8, 20)]]),
    "hash of 8 with a TTL": (3000, [["HSET", *fields(8, 20)], ["EXPIRE", 600]]),
    "hash of 10 long values": (750, [["HSET", *fields(10, 500)]]),
    "hash with a long value": (3000, [["HSET", "body", "v" * 100, *fields(8, 10)]]),
    "hash of 300": (100, [["HSET", *fields(300, 10)]]),
    "hash of 1,000": (50, [["HSET", *fields(1000, 10)]]),
    "hash of 1,000 with a TTL": (50, [["HSET", *fields(1000, 50)], ["EXPIRE", 600]]),
    "1 field with a TTL": (3000, timed_fields(1)),
    "8 fields with TTLs": (3000, timed_fields(8)),
    "100 fields with TTLs": (190, timed_fields(100)),
    "700 fields with TTLs": (50, timed_fields(700)),
    "set of 3 strings with a TTL": (3000, [["SADD", "tag0", "tag1", "tag2"], ["EXPIRE", 600]]),
    "set of 5 long strings": (3000, [["SADD", *(f"{index:080}x" for index in range(5))]]),
    "set of 200 strings": (190, [["SADD", *(f"tag{index}" for index in range(200))]]),
    "set of 3,000 strings": (24, [["SADD", *(f"tag{index}" for index in range(3000))]]),
    "set of 10 strings": (3000, [["SADD", *(f"tag{index}" for index in range(10))]]),
    "set of 200 integers": (1500, [["SADD", *range(1_000_000, 1_000_200)]]),
    "set of 800 integers": (100, [["SADD", *range(1_000_000, 1_000_800)]]),
    "sorted set of 20": (3000, [["ZADD", *scores(20)]]),
    "sorted set of 200 with a TTL": (190, [["ZADD", *scores(200)], ["EXPIRE", 600]]),
    "sorted set of 3,000": (24, [["ZADD", *scores(3000)]]),
    "sorted set of 500": (100, [["ZADD", *scores(500)]]),
    "list of 5": (3000, [["RPUSH", *["v" * 20] * 5]]),
    "list of 1 with a TTL": (3000, [["RPUSH", "v" * 20], ["EXPIRE", 600]]),
    "list of 50 long items": (100, [["RPUSH", *["v" * 1000] * 50]]),
    "list of 500": (100, [["RPUSH", *["v" * 20] * 500]]),
    "stream of 10": (300, [["XADD", "*", "a", "v" * 30]] * 10),
    "stream of 1,000": (50, [["XADD", "*", "a", "v" * 30]] * 1000),
}
