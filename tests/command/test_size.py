"""`ttl size` against a plain LRU cache, and what it says where it cannot answer."""

import random
from collections import OrderedDict

from harness import CommandTest, Json

HEADER = "time_ms,op,key,size,ttl\n"
PLAIN_LRU = "--eviction lru --count-as plain"


def popular_keys(count: int, keys: int) -> list[int]:
    draw = random.Random(1)
    return [int(keys * draw.random() ** 3) for _ in range(count)]


def reads_of(keys: list[int]) -> str:
    """Each entry is 100 bytes."""
    return HEADER + "".join(f"{now},get,{key:08},92,\n" for now, key in enumerate(keys))


def lru_hit_share(keys: list[int], entries: int) -> float:
    held: OrderedDict[int, None] = OrderedDict()
    hits = 0
    for key in keys:
        hits += held.pop(key, 1) is None
        held[key] = None
        if len(held) > entries:
            held.popitem(last=False)
    return hits / len(keys)


def cache_aside(keys: list[int], ttl: int, fill: list[str]) -> tuple[str, float]:
    """The capture and the hit ratio of a service that gets a request every 10 ms, and runs `fill` on a miss."""
    deadlines: dict[int, int] = {}
    capture = ""
    hits = 0
    for turn, key in enumerate(keys):
        is_hit = deadlines.get(key, 0) > 10 * turn
        hits += is_hit
        deadlines[key] = deadlines[key] if is_hit else 10 * turn + ttl
        for command in ["EXISTS {key}"] + ([] if is_hit else fill):
            words = " ".join(f'"{word}"' for word in command.format(key=key, ttl=ttl).split())
            capture += f"{1_700_000_000 + turn / 100:.6f} [0 127.0.0.1:1] {words}\n"
    return capture, hits / len(keys)


class Size(CommandTest):
    def size(self, trace: str, options: str) -> Json:
        return self.answer(f"ttl size - {options}", trace.encode())

    def test_the_curve_and_the_least_size_are_a_plain_lrus(self) -> None:
        keys = popular_keys(20_000, 1000)
        answer = self.size(reads_of(keys), f"{PLAIN_LRU} --target 'hits>60%'")
        self.assertEqual((answer["warnings"], answer["best_hit_share"]), ([], 1 - len(set(keys)) / len(keys)))
        self.assertGreater(len(answer["curve"]), 10)
        for point in answer["curve"]:
            self.assertEqual(point["entries"], point["memory_bytes"] // 100)
            self.assertAlmostEqual(point["hit_share"], lru_hit_share(keys, point["entries"]))
            self.assertAlmostEqual(point["misses_per_s"], (1 - point["hit_share"]) * 20_000 / 19.999)
        self.assertGreater(lru_hit_share(keys, answer["entries"]), 0.6)
        self.assertLessEqual(lru_hit_share(keys, int(answer["entries"] * 0.99)), 0.6)
        for same in ["misses<40%", "misses < 400.02/s", "hits>=0.60001"]:
            self.assertAlmostEqual(self.size(reads_of(keys), f"{PLAIN_LRU} --target '{same}'")["entries"], answer["entries"], delta=3)

    def test_a_replay_at_that_size_agrees(self) -> None:
        seen: set[int] = set()
        trace = HEADER
        for now, key in enumerate(popular_keys(20_000, 2000)):
            trace += f"{now},get,{key},,\n" + ("" if key in seen else f"{now},set,{key},{50 + key % 300},\n")
            seen.add(key)
        for eviction in ["--eviction lru", "--count-as store"]:
            answer = self.size(trace, f"{eviction} --target 'hits>70%'")
            replay = self.answer(f"ttl replay - {eviction} --refill --max-memory {answer['memory_bytes']}", trace.encode())
            self.assertAlmostEqual(replay["policies"][-1]["hit_share"], answer["hit_share"], delta=0.002)

    def test_another_ttl_gives_what_the_service_would_have_had(self) -> None:
        keys = popular_keys(5000, 300)
        for fill in [
            ["SET {key} row PX {ttl}"],
            ["SET {key} row", "PEXPIRE {key} {ttl}"],
            ["HSET {key} name ada", "HSET {key} role admin", "PEXPIRE {key} {ttl}"],
            ["DEL {key}", "RPUSH {key} ada", "RPUSH {key} bob", "PEXPIRE {key} {ttl}"],
            ["HSETEX {key} PX {ttl} FIELDS 1 name ada"],
            ["HSET {key} name ada", "HPEXPIRE {key} {ttl} FIELDS 1 name"],
            ["MSETEX 1 {key} row PX {ttl}"],
        ]:
            capture, _ = cache_aside(keys, 3000, fill)
            for what_if, ttl in [("--ttl 6s", 6000), ("--ttl 2s", 2000), ("--max-ttl 2s", 2000), ("--max-ttl 9s", 3000)]:
                with self.subTest(fill=fill, what_if=what_if):
                    _, expected = cache_aside(keys, ttl, fill)
                    self.assertAlmostEqual(self.size(capture, what_if)["best_hit_share"], expected)
                    policy = self.answer(f"ttl replay - {what_if}", capture.encode())["policies"][0]
                    self.assertAlmostEqual(policy["hit_share"], expected)
                    self.assertAlmostEqual(policy["inferred_hit_share"], expected)

    def test_keys_that_are_never_stored_are_owned_up_to(self) -> None:
        trace = HEADER + "".join(f"{key},get,{key},,\n{key},set,{key},92,\n" for key in range(30))
        self.assertNotIn("never stores", self.output("ttl size -", trace.encode()))
        trace += "".join(f"30,get,banned:{key % 10},,\n" for key in range(50))
        self.assertIn("never stores 25% of its keys", " ".join(self.output("ttl size -", trace.encode()).split()))

    def test_a_target_past_the_ceiling_gets_its_cause(self) -> None:
        trace = HEADER + "".join(f"{100 * read},get,k{read % 10},5,4\n" for read in range(2000))
        for target, is_met in [("hits>=75%", True), ("hits>75%", False), ("hits>100%", False)]:
            answer = self.size(trace, f"--target '{target}'")
            self.assertEqual((answer["memory_bytes"] is not None, answer["entries"] is not None), (is_met, is_met))
        self.assertEqual(answer["best_hit_share"], 0.75)
        self.assertEqual(answer["unavoidable_miss_share"], {"first_read": 0.005, "expired": 0.245, "removed": 0})
        self.assertRegex(answer["conclusion"], "No size meets.* 75% .*24.5% come after its TTL")
        self.assertEqual(self.size(trace, "--ttl never")["best_hit_share"], 0.995)

    def test_a_short_trace_says_so_until_a_warmup_makes_it_fair(self) -> None:
        trace = reads_of(list(range(1000)) * 3)
        self.assertIn("too short", self.size(trace, "--target 'hits>90%'")["warnings"][0])
        self.assertIn("too short", self.size(reads_of([1, 1, 1]), "")["warnings"][0])
        answer = self.size(trace, f"{PLAIN_LRU} --target 'hits>90%' --warmup 1s")
        self.assertEqual((answer["warnings"], answer["entries"], answer["hit_share"]), ([], 1000, 1))

    def test_a_sample_is_declared_and_close(self) -> None:
        keys = popular_keys(100_000, 30_000)
        self.write("trace.csv", reads_of(keys))
        line = f"ttl size trace.csv {PLAIN_LRU} --target 'hits>50%' --sample-after 20k"
        answer = self.answer(line)
        self.assertLess(answer["sampled_share"], 0.3)
        self.assertAlmostEqual(lru_hit_share(keys, answer["entries"]), 0.5, delta=0.02)
        self.assertIn("chosen by hash", self.output(line + " --html page.html"))
        self.assertIn("Hit ratio against memory", (self.folder / "page.html").read_text())

    def test_a_sample_of_heavy_tailed_sizes_is_called_rough(self) -> None:
        draw = random.Random(1)
        heavy = HEADER + "".join(f"{key},get,{key},{int(100 * draw.paretovariate(1.1))},\n" for key in range(12_000))
        for trace, kept, is_rough in [(heavy, "4k", True), (heavy, "20k", False), (reads_of(list(range(12_000))), "4k", False)]:
            warnings = self.size(trace, f"{PLAIN_LRU} --sample-after {kept}")["warnings"]
            self.assertEqual(any("large values" in warning for warning in warnings), is_rough)

    def test_a_warm_capture_takes_its_sizes_from_the_few_writes(self) -> None:
        reads = "".join(f'{1 + read / 100:.6f} [0 lua] "GET" "{read % 100:02}"\n' for read in range(2000))
        write = f'30.000000 [0 lua] "SET" "07" "{"v" * 98}"\n'
        self.assertEqual(self.size(reads + write, PLAIN_LRU)["peak_bytes"], 100 * 100)
        self.assertIn("--value-size", self.size(reads, PLAIN_LRU)["warnings"][-1])
        self.assertEqual(self.size(reads, f"{PLAIN_LRU} --value-size 48")["peak_bytes"], 100 * 50)

    def test_what_cannot_be_sized_is_refused(self) -> None:
        self.write("writes.csv", HEADER + "0,set,a,1,1\n")
        self.write("instant.csv", reads_of([1]))
        self.assert_refused("ttl size writes.csv --target 'hits>90%'", 1, "no reads")
        self.assert_refused("ttl size instant.csv --warmup 1m", 1, "--warmup")
        self.assert_refused("ttl size instant.csv --target 'misses<1/s'", 1, "no time")
        for target in ["hits", "hits<90%", "p99<1s", "hits>120%"]:
            self.assert_refused(f"ttl size instant.csv --target '{target}'", 2, "--target")
