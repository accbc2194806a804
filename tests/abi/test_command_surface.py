"""The command's gate refuses a record that COMMAND does not live up to."""

import sys
import tempfile
from pathlib import Path

import command_surface

RUN = "ttl replay capture.log --format"
RECORDS = {
    f"{RUN} json\n.reads: number\n.policies[].hits": 0,
    f"{RUN} json\n.reads: string": 1,
    f"{RUN} json\n.policies[].planted": 1,
    f"{RUN} csv\nplanted": 1,
    "ttl replay --help\n--refill takes none": 0,
    "ttl replay --help\n--refill takes a value": 1,
    "ttl replay --help\n--planted takes none": 1,
    f"{RUN} json\n    reads policies[].<each>\n\n<each>\n    {{hits,misses}} name:string": 0,
    f"{RUN} json\n    reads policies[].<each>\n\n<each>\n    {{hits,planted}}": 1,
    f"{RUN} json\n    policies[].name": 1,
    "ttl replay --help\n    --refill --format=": 0,
    "ttl replay --help\n    --refill=": 1,
}

if __name__ == "__main__":
    for text, expected in RECORDS.items():
        with tempfile.NamedTemporaryFile() as record:
            Path(record.name).write_text(text, encoding="utf-8")
            if command_surface.main("check", sys.argv[1], record.name) != expected:
                sys.exit(f"the gate {'passed' if expected else 'refused'} this record:\n{text}")
