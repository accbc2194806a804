"""The proxy, before an origin that counts what it is asked: test_caching_proxy.py PROGRAM"""

import signal
import socket
import subprocess
import sys
import threading
import time
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

PATIENCE_S = 30


class Page(NamedTuple):
    body: bytes = b""
    status: int = 200
    control: str = "max-age=600"
    missing_bytes: int = 0


class Origin(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.pages: dict[str, Page] = {}
        self.answers: Counter[int] = Counter()
        self.asked = threading.Semaphore(0)
        self.may_answer = threading.Event()
        self.may_answer.set()


class Handler(BaseHTTPRequestHandler):
    server: Origin

    def do_GET(self) -> None:
        page = self.server.pages[self.path]
        etag = f'"{hash(page.body)}"'
        status = (
            304 if self.headers["If-None-Match"] == etag and page.status == 200 else page.status
        )
        self.server.answers[status] += 1
        self.server.asked.release()
        self.server.may_answer.wait(PATIENCE_S)
        self.send_response_only(status)
        self.send_header("cache-control", page.control)
        self.send_header("ETag", etag)
        self.send_header("Content-Length", str(len(page.body) + page.missing_bytes))
        self.end_headers()
        if status != 304:
            self.wfile.write(page.body)


class Proxy(unittest.TestCase):
    def setUp(self) -> None:
        self.origin = Origin()
        threading.Thread(target=self.origin.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(self.origin.server_close)
        self.addCleanup(self.origin.shutdown)
        self.proxy = subprocess.Popen(
            [sys.argv[1], str(self.origin.server_port), "0"], stdout=subprocess.PIPE, text=True
        )
        self.addCleanup(self.proxy.kill)
        assert self.proxy.stdout
        self.port = int(self.proxy.stdout.readline().rpartition(":")[2])

    def tearDown(self) -> None:
        self.proxy.send_signal(signal.SIGINT)
        self.assertIn(" 0 bytes still pinned", self.proxy.communicate(timeout=PATIENCE_S)[0])
        self.assertEqual(self.proxy.returncode, 0)

    def send(self, path: str, method: str = "GET") -> HTTPConnection:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        self.addCleanup(connection.close)
        connection.request(method, path)
        return connection

    def receive(self, connection: HTTPConnection) -> tuple[int, bytes, str | None]:
        with connection.getresponse() as response:
            return response.status, response.read(), response.headers["X-Cache"]

    def ask(self, path: str, method: str = "GET") -> tuple[int, bytes, str | None]:
        return self.receive(self.send(path, method))

    def hold(self, path: str, count: int) -> list[HTTPConnection]:
        """Requests that wait for the origin, until `may_answer` is set."""
        self.origin.may_answer.clear()
        first = self.send(path)
        self.assertTrue(self.origin.asked.acquire(timeout=PATIENCE_S))
        others = [self.send(path) for _ in range(count - 1)]
        time.sleep(0.05)
        return [first, *others]

    def test_a_crowd_makes_one_request_even_if_some_hang_up(self) -> None:
        body = bytes(range(256)) * 4000
        self.origin.pages["/a"] = Page(body)
        crowd = self.hold("/a", 40)
        for connection in crowd[::2]:
            connection.close()
        self.origin.may_answer.set()
        with ThreadPoolExecutor(4) as threads:
            self.assertEqual(set(threads.map(self.receive, crowd[1::2])), {(200, body, "fresh")})
        self.assertEqual((self.ask("/a")[1], self.origin.answers), (body, {200: 1}))

    def test_a_purge_overtakes_a_download(self) -> None:
        self.origin.pages = {"/docs/a": Page(b"old"), "/other": Page(b"kept")}
        first, waiting = self.hold("/docs/a", 2)
        self.origin.pages["/docs/a"] = Page(b"new")
        self.assertEqual(self.ask("/docs/", "PURGE")[0], 200)
        self.origin.may_answer.set()
        self.assertEqual(
            [self.receive(first)[1], self.receive(waiting)[1], self.ask("/docs/a")[1]],
            [b"old", b"new", b"new"],
        )
        self.ask("/other")
        self.ask("/docs/", "PURGE")
        self.assertEqual((self.ask("/other")[1], self.origin.answers), (b"kept", {200: 3}))

    def test_a_failure_reaches_every_waiter(self) -> None:
        self.origin.pages["/a"] = Page(status=503)
        crowd = self.hold("/a", 10)
        self.origin.may_answer.set()
        self.assertEqual({self.receive(connection)[0] for connection in crowd}, {503})
        self.assertEqual(self.origin.answers, {503: 1})

    def test_a_stale_page_is_served_while_it_is_renewed_or_fails(self) -> None:
        page = Page(b"x" * 50000, control="max-age=1, stale-while-revalidate=600")
        self.origin.pages = {"/same": page, "/down": page}
        for path in self.origin.pages:
            self.ask(path)
        self.origin.pages = {
            "/same": page._replace(control="max-age=600"),
            "/down": Page(status=500),
        }
        time.sleep(1.05)
        self.assertEqual({self.ask("/same"), self.ask("/down")}, {(200, page.body, "stale")})
        deadline = time.monotonic() + PATIENCE_S
        while self.ask("/same") != (200, page.body, "fresh") or not self.origin.answers[500]:
            self.assertLess(time.monotonic(), deadline)
        self.assertEqual(self.ask("/down"), (200, page.body, "stale"))
        self.assertEqual((self.origin.answers[200], self.origin.answers[304]), (2, 1))

    def test_what_must_not_be_kept_is_not(self) -> None:
        self.origin.pages = {
            "/cut": Page(b"half", missing_bytes=4),
            "/live": Page(b"now", control="no-store"),
        }
        self.assertEqual(self.ask("/cut")[0], 502)
        for _ in range(2):
            self.assertEqual(self.ask("/live")[:2], (200, b"now"))
        self.assertEqual(self.origin.answers, {200: 3})

    def test_bad_requests_get_a_status(self) -> None:
        self.assertEqual(self.ask("/a", "POST")[0], 501)
        with socket.create_connection(("127.0.0.1", self.port), PATIENCE_S) as connection:
            connection.sendall(b"nonsense\r\n\r\n")
            self.assertIn(b" 400 ", connection.recv(100))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
