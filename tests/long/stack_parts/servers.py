"""Starts the four servers in a scratch folder, on ports of loopback that the system picks."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple

HOST = "127.0.0.1"
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))

NGINX = """daemon off; pid nginx.pid; error_log stderr;
events {{ worker_connections 8192; }}
http {{
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    log_format timed '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
                     '"$http_referer" "$http_user_agent" rt=$request_time msec=$msec';
    server {{
        listen {host}:{port};
        access_log access.log timed;
        location / {{ proxy_pass http://{host}:{upstream}; }}
        location /ready {{ proxy_pass http://{host}:{upstream}; access_log off; }}
    }}
}}"""

PGBOUNCER = """[databases]
shop = host={host} port={upstream} dbname=postgres user=shop
[pgbouncer]
listen_addr = {host}
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {connections}
"""


class Stack(NamedTuple):
    port: int
    pgbouncer: subprocess.Popen[bytes]


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def unprivileged() -> dict[str, Any]:
    """PostgreSQL and PgBouncer refuse to run as root."""
    return {"user": "nobody", "group": pwd.getpwnam("nobody").pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}


def make_folder(folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    if owner := unprivileged():
        shutil.chown(folder, owner["user"], owner["group"])
    return folder


@contextmanager
def running(folder: Path, command: list[str], is_ready: Callable[[], bool]) -> Iterator[subprocess.Popen[bytes]]:
    output = folder / f"{Path(command[0]).name}.out"
    with output.open("wb") as out, subprocess.Popen(command, cwd=folder, stdout=out, stderr=out, **unprivileged()) as server:
        try:
            deadline = time.monotonic() + 60
            while not is_ready():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start:\n{output.read_text()}")
                time.sleep(0.1)
            yield server
        finally:
            server.send_signal(signal.SIGCONT)
            server.terminate()


def takes_queries(port: int) -> Callable[[], bool]:
    command = [str(POSTGRES / "pg_isready"), "-q", "-h", HOST, "-p", str(port), "-U", "shop", "-d", "shop"]
    return lambda: subprocess.run(command).returncode == 0


def answers(port: int) -> bool:
    client = HTTPConnection(HOST, port, timeout=10)
    try:
        client.request("GET", "/ready")
        return client.getresponse().status == 200
    except OSError:
        return False
    finally:
        client.close()


@contextmanager
def database(folder: Path) -> Iterator[int]:
    port = free_port()
    create = [str(POSTGRES / "initdb"), "-D", "data", "-U", "shop", "-A", "trust", "--no-sync"]
    subprocess.run(create, cwd=make_folder(folder), check=True, stdout=subprocess.DEVNULL, **unprivileged())
    with running(folder, [str(POSTGRES / "postgres"), "-D", "data", "-h", HOST, "-p", str(port), "-k", ""], takes_queries(port)):
        yield port


@contextmanager
def stack(folder: Path, database_port: int, workers: int, connections: int) -> Iterator[Stack]:
    """Leaves access.log and spans.jsonl in the folder."""
    shutil.copyfile(Path(__file__).with_name("shop.py"), make_folder(folder) / "shop.py")
    with ExitStack() as servers:
        pool = free_port()
        (folder / "pgbouncer.ini").write_text(PGBOUNCER.format(host=HOST, port=pool, upstream=database_port, connections=connections))
        pgbouncer = servers.enter_context(running(folder, ["/usr/sbin/pgbouncer", "pgbouncer.ini"], takes_queries(pool)))

        shop = free_port()
        gunicorn = ["/usr/bin/gunicorn", "shop", "--bind", f"{HOST}:{shop}", "--workers", str(workers)]
        gunicorn += ["--env", "SHOP_SPANS=spans.jsonl", "--env", f"SHOP_DATABASE=host={HOST} port={pool} user=shop dbname=shop"]
        logins = lambda: (folder / "pgbouncer.out").read_text().count("login attempt")
        before = logins()
        servers.enter_context(running(folder, gunicorn, lambda: logins() >= before + workers))

        front = free_port()
        (folder / "nginx.conf").write_text(NGINX.format(host=HOST, port=front, upstream=shop))
        servers.enter_context(running(folder, ["/usr/sbin/nginx", "-p", ".", "-e", "stderr", "-c", "nginx.conf"], lambda: answers(front)))
        yield Stack(front, pgbouncer)
