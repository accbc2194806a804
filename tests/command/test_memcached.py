"""What was sent to a real memcached replays to the hits that the server gave."""

import random
import sys
import time
from pathlib import Path

from harness import CommandTest

sys.path.append(str(Path(__file__).resolve().parents[1]))
from support.cache_servers import Memcached, memcached_server

THIRTY_DAYS = 30 * 86400
WRITES = ["set", "set", "add", "replace", "append", "prepend"]
OTHERS = ["get", "get", "gets", "gat", "gats", "touch", "delete", "incr"]


def hits_of(server: Memcached, verb: str, key: str, exptime: int) -> int:
    if verb in ("get", "gets", "gat", "gats"):
        return len(server.found(f"{verb} {exptime if 'gat' in verb else ''} {key}"))
    if verb in WRITES:
        server.tell(f"{verb} {key} 0 {exptime} 1 noreply", "1")
    else:
        server.tell({"touch": f"touch {key} {exptime}", "delete": f"delete {key}", "incr": f"incr {key} 1"}.get(verb, verb) + " noreply")
    return 0


class RealMemcached(CommandTest):
    def test_replay_gives_the_servers_hits(self) -> None:
        draw, now = random.Random(1), int(time.time())
        exptimes = [0, 0, 3600, THIRTY_DAYS, THIRTY_DAYS + 1, now + 3600, now - 3600, -1, -5]
        rows = [(draw.choice(WRITES + OTHERS), f"k{draw.randrange(20)}", draw.choice(exptimes)) for _ in range(1500)]
        # The server's flush also takes what is written in the rest of its second, so only reads follow.
        rows += [("flush_all", "-", 0)] + [("get", f"k{key}", 0) for key in range(20)]
        with memcached_server() as server:
            hits = sum(hits_of(server, *row) for row in rows)
        self.assertGreater(hits, 100)
        as_csv = "".join(f"{now},{verb},{key},1,{exptime}\n" for verb, key, exptime in rows)
        for options, trace in [
            ("", "".join(f"{now},{key},3,1,7,{verb},{exptime}\n" for verb, key, exptime in rows)),
            ("", "time,op,key,size,exptime\n" + as_csv),
            ("--exptime", "time,op,key,size,ttl\n" + as_csv),
        ]:
            answer = self.answer(f"ttl replay - {options}", trace.encode())
            self.assertEqual((answer["policies"][0]["hits"], answer["skipped"]), (hits, 0))
        self.assertIn("--exptime", self.answer("ttl replay -", trace.encode())["warnings"][0])
