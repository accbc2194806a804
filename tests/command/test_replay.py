"""What a replay measures, against a plain model and small cases worked by hand."""

import csv
import io
import random

from harness import CommandTest, Json

Row = tuple[int, str, str, int, int]  # time, op, key, size, TTL; times in milliseconds


def as_csv(rows: list[Row]) -> bytes:
    return ("time_ms,op,key,size,ttl_ms\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)).encode()


def random_rows(seed: int) -> list[Row]:
    draw = random.Random(seed)
    rows, now = [], 0
    for _ in range(1500):
        op = draw.choice(["get", "get", "set", "set", "add", "touch", "delete"])
        rows.append((now, op, f"k{draw.randrange(80)}", draw.randrange(500), draw.choice([0, 300, 2500, 9000])))
        now += draw.choice([0, 7, 90] * 20 + [20_000])
    return rows


def lazy_model(rows: list[Row]) -> Json:
    held: dict[str, tuple[float, int]] = {}
    hits = peak = 0

    def dead_at(time: int) -> list[int]:
        return [charge for deadline, charge in held.values() if deadline <= time]

    for now, op, key, size, ttl in rows:
        peak = max(peak, sum(dead_at(now)))
        if key in held and held[key][0] <= now:
            del held[key]
        deadline = now + ttl if ttl else float("inf")
        hits += op == "get" and key in held
        if op == "set" or (op == "add" and key not in held):
            held[key] = (deadline, len(key) + size)
        elif op == "touch" and key in held:
            held[key] = (deadline, held[key][1])
        elif op == "delete":
            held.pop(key, None)
    dead = dead_at(rows[-1][0])
    return {
        "hits": hits,
        "held_entries": len(held),
        "held_bytes": sum(charge for _, charge in held.values()),
        "dead_entries": len(dead),
        "dead_bytes": sum(dead),
        "peak_dead_bytes": peak,
    }


class Replay(CommandTest):
    def policies(self, rows: list[Row], options: str = "") -> list[Json]:
        policies: list[Json] = self.answer(f"ttl replay - {options}", as_csv(rows))["policies"]
        return policies

    def test_policies_agree_with_a_plain_model(self) -> None:
        for seed in range(5):
            expected = lazy_model(random_rows(seed))
            lazy, sampled, ordered = self.policies(random_rows(seed))
            self.assertEqual({key: lazy[key] for key in expected}, expected)
            for policy in (sampled, ordered):
                self.assertEqual(policy["hits"], expected["hits"])
                self.assertEqual(policy["held_bytes"] - policy["dead_bytes"], expected["held_bytes"] - expected["dead_bytes"])
            self.assertEqual(ordered["dead_entries"], 0)
            self.assertLess(ordered["reclaim_lag_ms"]["max"], 1000)

    def test_the_series_adds_up_and_changes_nothing(self) -> None:
        rows = random_rows(9) + [(10**7, "get", "k1", 0, 0)]
        policies = self.policies(rows, "--series rows.csv")
        self.assertEqual(policies, self.policies(rows))
        series = list(csv.DictReader(io.StringIO((self.folder / "rows.csv").read_text())))
        for policy in policies:
            own = [row for row in series if row["policy"] == policy["name"]]
            self.assertLessEqual(len(own), 600)
            self.assertEqual(sum(int(row["hits"]) for row in own), policy["hits"])
            self.assertEqual(max(int(row["peak_dead_bytes"]) for row in own), policy["peak_dead_bytes"])

    def test_sweeps_keep_their_period(self) -> None:
        rows = [(0, "set", "a", 9, 1500), (60_000, "get", "a", 0, 0)]
        for options, lag in [("", 500), ("--sweep-every 10s", 8500)]:
            lazy, _, ordered = self.policies(rows, options)
            self.assertEqual((lazy["reclaim_lag_ms"]["mean"], ordered["reclaim_lag_ms"]["mean"]), (58_500, lag))

    def test_a_quiet_century_is_counted_in_full(self) -> None:
        seconds = 100 * 365 * 86400
        rows = [(0, "set", "a", 9, 2000 * seconds), (1000 * seconds, "get", "a", 0, 0)]
        self.assertEqual(self.policies(rows, "--expiry sampled:5")[0]["sweep_examined"], 5 * seconds)

    def test_what_ifs(self) -> None:
        rows = [(0, "set", "a", 99, 60_000)] + [(1000 * second, "get", "a", 0, 0) for second in range(1, 11)]
        for options, hits in [("", 10), ("--ttl 4s", 3), ("--max-ttl 6s", 5), ("--ttl 4s --refill", 8), ("--max-memory 99B", 0)]:
            self.assertEqual([policy["hits"] for policy in self.policies(rows, options)], [hits] * 3, options)

    def test_no_key_from_before_the_trace_outlasts_a_shorter_ttl(self) -> None:
        """Each key is read often, but only in a second of its own."""
        rows = [(100 * tenth, "get", f"k{tenth // 10}", 0, 0) for tenth in range(100)]
        self.assertEqual(self.policies(rows, "--warm")[0]["inferred_hit_share"], 1)
        for options, most in [("--max-ttl 4s", 0.94), ("--ttl 3s --refill", 0.93)]:
            self.assertTrue(0.85 <= self.policies(rows, f"--warm {options}")[0]["inferred_hit_share"] <= most)

    def test_limits_evict(self) -> None:
        rows = [(0, "set", f"{key:02}", 98, 0) for key in range(50)]
        for options in ["--max-memory 1kB", "--max-entries 10", "--max-memory 2kB --entry-overhead 100"]:
            policy = self.policies(rows, options)[0]
            self.assertEqual((policy["held_entries"], policy["evicted"]), (10, 40))

    def test_lru_is_charged_the_servers_own_bytes(self) -> None:
        """Redis 7.0 grew by 297 to 303 bytes for each such key, and memcached's chunk for it is 304."""
        rows = [(0, "set", f"item:{key}", 200, 0) for key in range(10_000, 10_100)]
        for options, each in [("--eviction lru", 300), ("--eviction lru --exptime", 304), ("--count-as plain", 210)]:
            self.assertAlmostEqual(self.policies(rows, options)[0]["held_bytes"] / 100, each, delta=each / 20)

    def test_redis_expiry_holds_what_a_real_server_did(self) -> None:
        """Under this load, Redis 7.0.15 held 1,358 dead keys on average over the last 10 s."""
        line = "ttl simulate --puts 1k/s --ttl 2s:30%,5s:50%,20s:20% --duration 40s --expiry redis --series - --interval 70ms"
        series = self.output(line)
        dead = [int(row["dead_entries"]) for row in csv.DictReader(io.StringIO(series)) if float(row["time_s"]) > 30]
        self.assertAlmostEqual(sum(dead) / len(dead), 1358, delta=1358 / 4)
        self.assertEqual(self.output(line + " --sweep-every 7s"), series)
        self.assertIn("swept every 100 ms;", self.output("ttl simulate --puts 1/s --ttl 2s --duration 9s --expiry redis"))

    def test_generated_traffic_holds_rate_times_ttl(self) -> None:
        answer = self.answer("ttl simulate --puts 20/s --gets 60/s --ttl 60s --duration 10m --hot-keys 50 --hot-share 100%")
        self.assertEqual((answer["writes"], answer["reads"]), (12_000, 36_000))
        lazy, _, ordered = answer["policies"]
        self.assertEqual((lazy["hits"], lazy["held_entries"], lazy["held_bytes"]), (36_000, 12_000, 12_000 * 116))
        self.assertAlmostEqual(ordered["held_entries"], 20 * 60, delta=1)

    def test_generated_ttls_keep_their_shares(self) -> None:
        answer = self.answer("ttl simulate --puts 10/s --ttl 1ms:70%,never:30% --duration 1000s --expiry ordered")
        self.assertAlmostEqual(answer["policies"][0]["held_entries"], 3000, delta=4 * (10_000 * 0.3 * 0.7) ** 0.5)

    def test_bad_usage(self) -> None:
        self.assert_refused("ttl replay", 2, "TRACE")
        self.assert_refused("ttl replay - --expiry eager", 2, "'eager'")
        self.assert_refused("ttl simulate --puts 1/s --ttl 1s:30%,2s:30%", 2, "60%")
        self.assert_refused("ttl simulate --puts 1M/s --ttl 1s --duration 1d", 2, "past the limit")
