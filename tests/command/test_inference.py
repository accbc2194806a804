"""What `ttl replay` and `ttl size` infer from a trace, against the plain service that wrote it."""

import math
import random

from cache_service import ENTRY_BYTES, FORMATS, Operation, Run, Service, run
from harness import CommandTest, Json

PLAIN_LRU = "--eviction lru --count-as plain"
COLD = Service(ttl=30)
WARM = Service(keys=8000, before=900, length=80, ttl=300)
# Twitter's times are whole seconds, so an entry expires up to a second early.
SLACK = {"csv": 0, "monitor": 0, "twitter": 0.02}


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
        for absent in [range(1), range(0, 3000, 20)]:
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
        """No trace can tell many absent keys from a warm cache, nor one old key from an absent one."""
        blocked = Service(absent_ranks=range(0, 3000, 3))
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

    def test_a_trace_with_no_writes_starts_empty(self) -> None:
        trace = Run([each for each in run(Service()).operations if each.verb == "get"], 0).trace("csv")
        self.assertAlmostEqual(self.size(trace)["best_hit_share"], run(Service()).hit_share)
        self.assertEqual(self.replay(trace)["inferred_hit_share"], 0)
        self.assertIn("--warm", self.replay(trace)["conclusion"])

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
