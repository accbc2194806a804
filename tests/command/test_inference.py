"""What `ttl replay` and `ttl size` infer from a trace, against the plain service that wrote it."""

import functools
import math
import random

from cache_service import ENTRY_BYTES, FORMATS, Operation, Run, Service, run
from harness import CommandTest, Json

PLAIN_LRU = "--eviction lru --count-as plain"
START = 1_700_000_000
COLD = Service(ttl=30)
WARM = Service(keys=8000, before=900, length=80, ttl=300)
# Twitter's times are whole seconds, so an entry expires up to a second early.
SLACK = {"csv": 0, "monitor": 0, "twitter": 0.02}


@functools.cache
def sessions(ttl: float, before: int = 0, writes_back: bool = False) -> Run:
    """100 s of a service that writes a session once, reads it every few seconds, and never stores one that it misses."""
    draw = random.Random(3)
    operations, hits = [], []
    for turn in range((before + 100) * 10):
        time, key = turn / 10, f"session:{turn}"
        deadline, own = time + ttl, [(time, "set", True)]
        while draw.random() > 0.1:
            time += 0.002 + round(draw.expovariate(1 / 4), 2)
            own.append((time, "get", time < deadline))
            if writes_back and time < deadline:
                deadline = time + ttl
                own.append((time, "set", True))
        own = [each for each in own if before <= each[0] < before + 100]
        operations += [Operation(START + time, verb, key, ttl) for time, verb, _ in own]
        hits += [is_hit for _, verb, is_hit in own if verb == "get"]
    return Run(sorted(operations, key=lambda each: each.time), sum(hits) / len(hits))


def reads_in(traced: Run) -> int:
    return sum(each.verb == "get" for each in traced.operations)


def together(*runs: Run) -> Run:
    operations = sorted((each for one in runs for each in one.operations), key=lambda each: each.time)
    return Run(operations, sum(one.hit_share * reads_in(one) for one in runs) / sum(map(reads_in, runs)))


class Inference(CommandTest):
    def replay(self, trace: bytes, options: str = "") -> Json:
        answer = self.answer(f"ttl replay - {PLAIN_LRU} --expiry ordered {options}", trace)
        return {**answer, **answer["policies"][0]}

    def size(self, trace: bytes, options: str = "") -> Json:
        return self.answer(f"ttl size - {PLAIN_LRU} {options}", trace)

    def assert_both_give(self, traced: Service, options: str, asked: Service, within: float = 1e-9) -> None:
        """From a trace of one service, in every format, the hit ratio that another would have had."""
        for form in FORMATS:
            with self.subTest(form, traced=traced, options=options):
                trace, expected, delta = run(traced).trace(form), run(asked).hit_share, within + SLACK[form]
                self.assertAlmostEqual(self.replay(trace, options)["inferred_hit_share"], expected, delta=delta)
                self.assertAlmostEqual(self.size(trace, options)["best_hit_share"], expected, delta=delta)

    def test_another_ttl_is_refilled_without_being_asked(self) -> None:
        for fill in [("set",), ("put", "expire"), ("delete", "put", "expire")]:
            for ttl in (5, 90):
                self.assert_both_give(COLD._replace(fill=fill), f"--ttl {ttl}s", COLD._replace(ttl=ttl))

    def test_updates_and_deletes_are_not_fills(self) -> None:
        service = COLD._replace(update_share=0.1, delete_share=0.05)
        for ttl in (5, 90):
            self.assert_both_give(service, f"--ttl {ttl}s", service._replace(ttl=ttl), 0.002)

    def test_a_limit_is_refilled_without_being_asked(self) -> None:
        trace, expected = run(Service()).trace("csv"), run(Service(entries=200)).hit_share
        self.assertAlmostEqual(self.replay(trace, "--max-entries 200")["hit_share"], expected)
        self.assertLess(self.replay(trace, "--max-entries 200 --no-refill")["hit_share"], expected - 0.05)

    def test_no_refill_stores_only_what_the_trace_writes(self) -> None:
        deadlines: dict[str, float] = {}
        hits = []
        for time, verb, key, _ in run(COLD).operations:
            if verb == "set":
                deadlines[key] = time + 5
            else:
                hits.append(deadlines.get(key, 0) > time + 1e-4)
        trace = run(COLD).trace("csv")
        self.assertAlmostEqual(self.replay(trace, "--ttl 5s --no-refill")["hit_share"], sum(hits) / len(hits))
        self.assertAlmostEqual(self.size(trace, "--ttl 5s --no-refill")["best_hit_share"], sum(hits) / len(hits))

    def test_writes_that_follow_reads_by_chance_are_not_refilled(self) -> None:
        draw = random.Random(1)
        for ttl in (20, math.inf):
            verbs = draw.choices(["get", "set"], [4, 1], k=10_000)
            operations = [Operation(turn / 100, verb, f"k{draw.randrange(1000)}", ttl) for turn, verb in enumerate(verbs)]
            trace = Run(operations, 0).trace("csv")
            answer = self.replay(trace, "--ttl 5s")
            self.assertFalse(answer["refill"])
            self.assertAlmostEqual(answer["hit_share"], self.replay(trace, "--ttl 5s --no-refill")["hit_share"], delta=0.002)

    def test_fills_that_take_time_are_still_fills(self) -> None:
        slow = [each._replace(time=each.time + 0.3 * (each.verb == "set")) for each in run(COLD).operations]
        trace = Run(sorted(slow, key=lambda each: each.time), 0).trace("csv")
        answer = self.replay(trace, "--ttl 10s")
        self.assertEqual(answer["inferred_keys"], 0)
        self.assertAlmostEqual(answer["hit_share"], run(COLD._replace(ttl=10)).hit_share, delta=0.02)

    def test_a_warm_start_is_inferred(self) -> None:
        for service in [WARM, WARM._replace(ttl=math.inf), WARM._replace(ttl=40), WARM._replace(fill=("delete", "put", "expire"))]:
            self.assert_both_give(service, "", service, 0.001)
        trace = run(WARM).trace("csv")
        answer = self.replay(trace)
        self.assertLess(answer["hit_share"], run(WARM).hit_share - 0.3)
        self.assertTrue(answer["conclusion"].startswith(f"The hit ratio was {run(WARM).hit_share:.1%}"), answer["conclusion"])
        cold = self.replay(trace, "--no-warm")
        self.assertEqual((cold["hit_share"], cold["inferred_hit_share"], cold["warnings"]), (answer["hit_share"], None, []))
        self.assertIsNone(self.size(trace, "--target 'hits>75%' --no-warm")["memory_bytes"])

    def test_a_warm_cache_under_a_shorter_ttl(self) -> None:
        for ttl in (10, 40, 100):
            self.assert_both_give(WARM, f"--ttl {ttl}s", WARM._replace(ttl=ttl), 0.015)

    def test_a_warm_cache_is_sized_for_keys_that_the_trace_never_reads(self) -> None:
        """The trace has 2,700 of the 8,000 keys."""
        service = WARM._replace(ttl=math.inf)
        for form in FORMATS:
            for entries in (500, 2000, 4500):
                with self.subTest(form, entries=entries):
                    trace, expected = run(service).trace(form), run(service._replace(entries=entries)).hit_share
                    answer = self.size(trace, f"--target 'hits>{expected}'")
                    self.assertAlmostEqual(answer["memory_bytes"], entries * ENTRY_BYTES, delta=0.15 * entries * ENTRY_BYTES)
                    self.assertLess(answer["hit_share"], answer["inferred_hit_share"])
                    self.assertEqual(any("more keys than the trace" in warning for warning in answer["warnings"]), entries > 3000)
                    self.assertAlmostEqual(self.replay(trace, f"--max-entries {entries}")["inferred_hit_share"], expected, delta=0.025)

    def test_a_key_that_is_never_stored_never_hits(self) -> None:
        for absent in [range(1), range(0, 3000, 20), range(0, 3000, 3)]:
            service = Service(absent_ranks=absent)
            self.assert_both_give(service, "", service)
        answer = self.size(run(Service(absent_ranks=range(1))).trace("csv"), "--target 'hits>80%'")
        self.assertEqual((answer["memory_bytes"], answer["absent_keys"]), (None, 1))
        self.assertIn("never stored", answer["conclusion"])

    def test_a_key_that_outlasts_every_ttl_of_a_warm_cache_is_absent(self) -> None:
        service = Service(keys=30_000, before=30, length=200, ttl=10, absent_ranks=range(1))
        self.assert_both_give(service, "", service, 0.001)

    def test_a_hot_absent_key_counts_whether_or_not_it_is_sampled(self) -> None:
        service = Service(keys=20_000, skew=0.7, length=300, absent_ranks=range(3))
        for seed in range(4):
            answer = self.size(run(service).trace("csv"), f"--sample-after 8k --seed {seed}")
            self.assertLess(answer["sampled_share"], 0.5)
            self.assertAlmostEqual(answer["best_hit_share"], run(service).hit_share, delta=0.005)

    def test_the_advice_on_a_wrong_guess_gives_the_right_answer(self) -> None:
        """Where no key is far more popular than the rest, many absent keys look like a warm cache. One old key looks absent."""
        blocked = Service(absent_ranks=range(0, 3000, 3), skew=0)
        trace = run(blocked).trace("csv")
        self.assertIn("add --no-warm", self.size(trace)["warnings"][0])
        self.assertAlmostEqual(self.size(trace, "--no-warm")["best_hit_share"], run(blocked).hit_share)

        flagged = run(Service(absent_ranks=range(1)))
        flag_share = sum(each.key == "k0000000" for each in flagged.operations) / 10_000
        self.assertIn("add --warm", " ".join(self.output("ttl size -", flagged.trace("csv")).split()))
        self.assertAlmostEqual(self.size(flagged.trace("csv"), "--warm")["best_hit_share"], flagged.hit_share + flag_share)
        self.assertAlmostEqual(self.replay(flagged.trace("csv"), "--warm")["inferred_hit_share"], flagged.hit_share + flag_share)

    def test_recorded_hits_settle_what_would_be_a_guess(self) -> None:
        blocked = run(Service(absent_ranks=range(0, 3000, 7)))
        stored: set[str] = set()
        trace = "time,op,key,size,hit\n"
        for time, verb, key, _ in blocked.operations:
            trace += f"{time},{verb},{key},92,{key in stored if verb == 'get' else ''}\n"
            stored |= {key} if verb == "set" else set()
        self.assertAlmostEqual(self.size(trace.encode())["best_hit_share"], blocked.hit_share)
        self.assertAlmostEqual(self.replay(trace.encode())["inferred_hit_share"], blocked.hit_share)

    def test_a_fill_after_an_eviction_does_not_renew_its_key(self) -> None:
        for fill in [("set",), ("delete", "put", "expire")]:
            for entries in (30, 400):
                service = COLD._replace(entries=entries, fill=fill)
                self.assert_both_give(service, "", COLD, 0.004)
                answer = self.replay(run(service).trace("csv"))
                self.assertAlmostEqual(answer["traced_hit_share"], run(service).hit_share)
                self.assertIn("was evicting", answer["conclusion"])

    def test_a_write_after_any_read_is_an_update_and_renews_its_key(self) -> None:
        for share in (0.1, 0.6, 1):
            service = COLD._replace(rewrite_share=share)
            self.assert_both_give(service, "", service)

    def test_sessions_that_every_read_renews_are_not_taken_for_evictions(self) -> None:
        sessions = run(Service(keys=600, skew=0, rate=30, ttl=30, rewrite_share=1, seed=2))
        both = run(COLD).operations + [each._replace(key="s" + each.key) for each in sessions.operations]
        answer = self.size(Run(sorted(both, key=lambda each: each.time), 0).trace("csv"))
        self.assertFalse(answer["shows_eviction"])
        self.assertAlmostEqual(answer["best_hit_share"], (100 * run(COLD).hit_share + 30 * sessions.hit_share) / 130)

    def assert_gives(self, traced: Run, options: str, expected: float, within: float) -> None:
        with self.subTest(options):
            self.assertAlmostEqual(self.replay(traced.trace("csv"), options)["inferred_hit_share"], expected, delta=within)
            self.assertAlmostEqual(self.size(traced.trace("csv"), options)["best_hit_share"], expected, delta=within)

    def test_sessions_are_not_refilled_beside_keys_that_are(self) -> None:
        for ttl in (5, 90):
            expected = together(run(COLD._replace(ttl=ttl)), sessions(ttl)).hit_share
            self.assert_gives(together(run(COLD), sessions(30)), f"--ttl {ttl}s", expected, 0.003)

    def test_warm_sessions(self) -> None:
        self.assert_gives(sessions(40, 300), "", sessions(40, 300).hit_share, 0.025)
        self.assert_gives(sessions(40, 300), "--ttl 10s", sessions(10, 300).hit_share, 0.015)

    def test_a_session_is_not_written_back_after_a_miss(self) -> None:
        self.assert_gives(sessions(60, 0, True), "--ttl 5s", sessions(5, 0, True).hit_share, 0.005)

    def test_a_fill_may_take_seconds(self) -> None:
        slow = [each._replace(time=each.time + 2 * (each.verb == "set")) for each in run(Service()).operations]
        slow.sort(key=lambda each: each.time)
        stored: set[str] = set()
        hits = 0
        for _, verb, key, _ in slow:
            hits += verb == "get" and key in stored
            stored |= {key} if verb == "set" else set()
        self.assert_gives(Run(slow, 0), "", hits / 10_000, 0.002)

    def test_it_asks_whether_keys_that_outlast_every_ttl_exist(self) -> None:
        warm = run(WARM._replace(ttl=60))
        flags = [Operation(each.time, "get", "flag:beta", 0) for each in warm.operations[::3]]
        traced = together(warm, Run(flags, 0))
        self.write("trace.csv", traced.trace("csv"))
        for command in ("replay", "size"):
            self.assert_refused(f"ttl {command} trace.csv", 1, "--warm", "--absent")
        self.assert_gives(traced, "--absent", traced.hit_share, 0.002)
        self.assert_gives(traced, "--warm", together(warm, Run(flags, 1)).hit_share, 0.002)
        self.assert_gives(traced, "--absent --ttl 10s", together(run(WARM._replace(ttl=10)), Run(flags, 0)).hit_share, 0.01)

    def test_a_server_may_evict_more_slowly_than_the_trace_can_show(self) -> None:
        unlimited = WARM._replace(ttl=math.inf, length=30)
        traced = run(unlimited._replace(entries=3000))
        self.assertIn("add --evicting", self.size(traced.trace("csv"))["conclusion"])
        self.assertNotIn("--evicting", self.size(run(WARM).trace("csv"))["conclusion"])
        self.assert_gives(traced, "--evicting", run(unlimited).hit_share, 0.02)

    def test_recorded_hits_do_not_hide_an_eviction_or_a_longer_ttl(self) -> None:
        for traced, options, asked in [(WARM._replace(ttl=40), "", WARM._replace(ttl=40)), (WARM._replace(ttl=40), "--ttl 300s", WARM),
                                       (WARM._replace(entries=500), "", WARM)]:
            operations = run(traced).operations
            trace = "time,op,key,size,ttl,hit\n"
            for each, after in zip(operations, [*operations[1:], operations[0]]):
                is_set = each.verb == "set"
                trace += f"{each.time:.3f},{each.verb},{each.key}," + (f"92,{each.ttl},\n" if is_set else f",,{after.verb != 'set'}\n")
            with self.subTest(traced=traced, options=options):
                self.assertAlmostEqual(self.size(trace.encode(), options)["best_hit_share"], run(asked).hit_share, delta=0.025)
                self.assertAlmostEqual(self.replay(trace.encode(), options)["inferred_hit_share"], run(asked).hit_share, delta=0.025)

    def test_a_trace_that_is_saved_otherwise_gives_the_same(self) -> None:
        clean, capture = run(WARM).trace("csv"), run(WARM).trace("monitor")
        expected = self.replay(clean, "--ttl 20s")["inferred_hit_share"]
        saved = [clean.upper(), capture + b"^C\n", b"".join(b"+" + line + b"\r\n" for line in capture.splitlines())]
        saved += [clean.replace(b",,\n", b",%s,%s\n" % (null, null)) for null in (b"NA", b"NULL", b"\\N", b"-")]
        for trace in saved:
            self.assertEqual(self.replay(trace, "--ttl 20s")["inferred_hit_share"], expected)
        self.assertEqual(self.replay(clean.replace(b"ttl", b"expiry"))["expired"], self.replay(clean)["expired"])

    def test_a_trace_out_of_order_is_refused(self) -> None:
        operations = run(COLD).operations
        for unsorted in (operations[::-1], sorted(operations, key=lambda each: each.key[-1] < "5")):
            self.write("trace.csv", Run(unsorted, 0).trace("csv"))
            self.assert_refused("ttl replay trace.csv", 1, "sort the trace by time")

    def test_a_trace_with_no_writes_starts_empty(self) -> None:
        trace = Run([each for each in run(Service()).operations if each.verb == "get"], 0).trace("csv")
        self.assertAlmostEqual(self.size(trace)["best_hit_share"], run(Service()).hit_share)
        self.assertEqual(self.replay(trace)["inferred_hit_share"], 0)
        self.assertIn("--warm", self.replay(trace)["conclusion"])
        self.write("reads.csv", trace)
        self.assert_refused("ttl replay reads.csv --refill", 1, "--warm", "ttl size")
        self.assertEqual(self.replay(trace, "--refill --warm")["inferred_hit_share"], 1)

    def test_options_that_clash_or_cannot_apply_are_refused(self) -> None:
        self.write("capture.log", run(COLD).trace("monitor"))
        self.assert_refused("ttl replay capture.log --warm --no-warm", 2, "not both")
        self.assert_refused("ttl size capture.log --refill --no-refill", 2, "not both")
        self.assert_refused("ttl replay capture.log --ttl-unit ms", 2, "--ttl-unit")
        self.assert_refused("ttl size capture.log --column key=2", 2, "--column")

    def test_a_trace_of_mostly_unknown_operations_is_refused(self) -> None:
        self.write("trace.csv", "time,op,key,kind\n1,HTTP,a,set\n2,HTTP,a,get\n")
        self.assert_refused("ttl replay trace.csv", 1, "'HTTP'", "--column op=NAME")
        self.assertEqual(self.answer("ttl replay trace.csv --column op=kind")["policies"][0]["hits"], 1)
