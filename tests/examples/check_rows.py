"""Holds a program's output to published rows: check_rows.py ROWS_FILE... -- COMMAND...

A rows file has one line of numbers for each published row. They must all appear, in order and
digit for digit, on one line of the output.
"""

import re
import subprocess
import sys
from pathlib import Path

NUMBER = re.compile(r"(?:(?<!\w)-)?\d+(?:\.\d+)?")


def is_on_line(row: str, line: str) -> bool:
    printed = iter(NUMBER.findall(line))
    return all(number in printed for number in row.split())


def missing_rows(rows: str, output: str) -> list[str]:
    wanted = [row for row in rows.splitlines() if row.strip()]
    if not wanted:
        raise ValueError("there are no rows to check")
    return [row for row in wanted if not any(is_on_line(row, line) for line in output.splitlines())]


def main(arguments: list[str]) -> int:
    split = arguments.index("--")
    rows = "\n".join(Path(name).read_text(encoding="utf-8") for name in arguments[:split])
    output = subprocess.check_output(arguments[split + 1 :], encoding="utf-8")
    print(output)
    missing = missing_rows(rows, output)
    for row in missing:
        print(f"not in the output: {row}")
    return 1 if missing else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
