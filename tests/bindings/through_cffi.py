"""Drives the library from kapasite.cdef alone: through_cffi.py CDEF LIBRARY"""

import re
import select
import subprocess
import sys
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cffi

sys.path.append(str(Path(__file__).resolve().parents[1] / "abi"))
import interface

ffi: Any = cffi.FFI()  # its members come from the declarations
ffi.cdef(Path(sys.argv[1]).read_text(encoding="utf-8"))
lib = ffi.dlopen(sys.argv[2])
ROOT = Path(__file__).resolve().parents[2]
HEADERS = interface.header_text(ROOT / "include")


def sized(name: str, **fields: object) -> Any:
    return ffi.new(f"{name} *", {"struct_size": ffi.sizeof(name), **fields})


class Bindings(unittest.TestCase):
    def create(self, kind: str, config: object) -> Any:
        made = ffi.new(f"{kind} **")
        self.assertEqual(getattr(lib, f"{kind}_create")(config, made), lib.KAPASITE_OK)
        self.addCleanup(getattr(lib, f"{kind}_destroy"), made[0])
        return made[0]

    def test_every_function_and_struct_is_declared(self) -> None:
        for name in interface.functions(HEADERS):
            self.assertTrue(callable(getattr(lib, name)))
        for struct in interface.structs(HEADERS):
            self.assertEqual(ffi.typeof(struct.name).fields[-1][0], struct.last_field)
        self.assertEqual(lib.KB_MAX_KEY_SIZE, 65536)

    def test_an_entry_expires_and_the_listener_hears(self) -> None:
        heard = []
        listener = ffi.callback("kb_removal_fn", lambda _, entry: heard.append(entry.cause))
        store = sized("kb_ttl_config", flags=lib.KB_TTL_MANUAL_CLOCK, on_removal=listener)
        cache = self.create("kb_cache", sized("kb_cache_config", store=store))
        value, size = ffi.new("char[16]"), ffi.new("size_t *")
        self.assertEqual(lib.kb_cache_put(cache, b"key", 3, b"value", 5, 30), lib.KAPASITE_OK)
        self.assertEqual(lib.kb_cache_get(cache, b"key", 3, value, 16, size), lib.KAPASITE_OK)
        self.assertEqual(ffi.unpack(value, size[0]), b"value")
        lib.kb_cache_set_time(cache, 30)
        self.assertEqual(lib.kb_cache_get(cache, b"key", 3, value, 16, size), lib.KAPASITE_NOT_FOUND)
        self.assertEqual(heard, [lib.KB_CAUSE_EXPIRED])

    def test_threads_share_one_load(self) -> None:
        cache = self.create("kb_cache", ffi.NULL)

        def fetch(_: int) -> bytes:
            pin, load, size = ffi.new("kb_pin **"), ffi.new("kb_load **"), ffi.new("size_t *")
            if lib.kb_cache_fetch(cache, b"k", 1, ffi.NULL, pin, load) == lib.KAPASITE_NOT_FOUND:
                time.sleep(0.05)
                lib.kb_load_finish(load[0], b"shared", 6, 2**63 - 1)
                return b"loaded"
            found = bytes(ffi.buffer(lib.kb_pin_value(pin[0], size), size[0]))
            lib.kb_pin_release(pin[0])
            return found

        with ThreadPoolExecutor(8) as threads:
            self.assertEqual(sorted(threads.map(fetch, range(8))), [b"loaded"] + [b"shared"] * 7)

    def test_a_queue_gets_what_another_handle_of_a_shared_cache_loads(self) -> None:
        store = sized("kb_ttl_config", max_bytes=2**20)
        caches = ffi.new("kb_cache *[2]")
        with tempfile.TemporaryDirectory() as folder:
            for index, config in enumerate([sized("kb_cache_config", store=store), ffi.NULL]):
                self.assertEqual(lib.kb_cache_open(f"{folder}/cache".encode(), config, caches + index), lib.KAPASITE_OK)
                self.addCleanup(lib.kb_cache_destroy, caches[index])
        queue = self.create("kb_fetch_queue", caches[1])
        pin, load, none, size = ffi.new("kb_pin **"), ffi.new("kb_load **"), ffi.new("kb_load **"), ffi.new("size_t *")
        answers = []
        done = ffi.callback("kb_fetch_fn", lambda _, status, value, __: answers.append((status, value)))
        lib.kb_cache_fetch(caches[0], b"a/1", 3, ffi.NULL, pin, load)
        self.assertEqual(lib.kb_cache_fetch_async(queue, b"a/1", 3, ffi.NULL, done, ffi.NULL, pin, none, ffi.NULL), lib.KAPASITE_AGAIN)
        lib.kb_load_finish(load[0], b"value", 5, 60_000)
        while not answers:
            self.assertTrue(select.select([lib.kb_fetch_queue_descriptor(queue)], [], [], 30)[0])
            lib.kb_fetch_queue_run(queue)
        ((status, value),) = answers
        self.assertEqual((status, bytes(ffi.buffer(lib.kb_pin_value(value, size), size[0]))), (lib.KAPASITE_OK, b"value"))
        lib.kb_pin_release(value)
        removed = ffi.new("uint64_t *")
        self.assertEqual((lib.kb_cache_remove_prefix(caches[1], b"a/", 2, removed), removed[0]), (lib.KAPASITE_OK, 1))

    def test_a_simulation_agrees_with_queueing_theory(self) -> None:
        """M/M/1 at half load takes twice its service time."""
        call = {"shape": lib.KK_DURATION_EXPONENTIAL, "mean": 1000}
        pool = sized("kk_pool_config", turns=4 * 10**8, workers=1, call=call)
        pool.arrivals, pool.arrival_rate = lib.KK_ARRIVALS_POISSON, 0.0005
        sim, summary = self.create("kk_pool_sim", pool), ffi.new("kk_pool_summary *")
        self.assertEqual(lib.kk_pool_sim_run(sim), lib.KAPASITE_OK)
        lib.kk_pool_sim_summary(sim, summary, ffi.sizeof(summary[0]))
        self.assertAlmostEqual(summary.latency_mean, 2000, delta=60)

    def test_the_manuals_example(self) -> None:
        manual = (ROOT / "docs/getting-started.md").read_text(encoding="utf-8")
        (example,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
        example = example.replace("/usr/local/share/kapasite/kapasite.cdef", sys.argv[1])
        example = example.replace("libkapasite.so.1", sys.argv[2])
        subprocess.run([sys.executable, "-c", example], check=True)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
