"""Fits a model to an access log, and runs it: fit_a_service.py COMMAND"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

# Ten requests a second, of 20 ms each, in nginx's combined format with $request_time added.
LINE = (
    '127.0.0.1 - - [01/Mar/2026:10:{minute:02}:{second:02} +0000] "GET /item/{number} HTTP/1.1" '
    '200 512 "-" "curl/8.0" rt=0.020\n'
)

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        lines = (LINE.format(minute=n // 600, second=n // 10 % 60, number=n) for n in range(3000))
        Path(folder, "access.log").write_text("".join(lines), encoding="utf-8")
        service = [sys.argv[1], "service"]
        subprocess.check_call([*service, "fit", "access.log", "--output", "web.yaml"], cwd=folder)
        answer = subprocess.check_output([*service, "run", "web.yaml", "--format=json"], cwd=folder)
    traffic = json.loads(answer)["traffic"]["observed"]
    if abs(traffic["throughput_per_s"] - 10) > 0.5 or abs(traffic["latency_ms"]["mean"] - 20) > 1:
        sys.exit(f"the model does not match the log: {traffic}")
