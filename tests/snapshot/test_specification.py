"""A reader written from docs/snapshots.md agrees with the library: test_specification.py SAMPLE"""

import io
import re
import struct
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from typing import NamedTuple, Optional

SAMPLE = sys.argv.pop()
HERE = Path(__file__).resolve().parent
MASK = 2**64 - 1
P1, P2, P3 = 0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9
P4, P5 = 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5


def rotated(word: int, bits: int) -> int:
    word &= MASK
    return (word << bits | word >> 64 - bits) & MASK


def mixed(state: int, lane: int) -> int:
    return rotated(state + lane * P2, 31) * P1 & MASK


def xxh64(data: bytes, seed: int) -> int:
    """Not the xxHash library, which the code under test uses."""
    stripes, words = len(data) // 32 * 32, len(data) // 8 * 8
    state = seed + P5
    if stripes:
        lanes = [seed + P1 + P2, seed + P2, seed, seed - P1]
        for stripe in struct.iter_unpack("<4Q", data[:stripes]):
            lanes = list(map(mixed, lanes, stripe))
        state = sum(map(rotated, lanes, (1, 7, 12, 18)))
        for lane in lanes:
            state = (state ^ mixed(0, lane)) * P1 + P4
    state += len(data)
    for (word,) in struct.iter_unpack("<Q", data[stripes:words]):
        state = rotated(state ^ mixed(0, word), 27) * P1 + P4
    tail = data[words:]
    if len(tail) >= 4:
        state = rotated(state ^ int.from_bytes(tail[:4], "little") * P1, 23) * P2 + P3
        tail = tail[4:]
    for byte in tail:
        state = rotated(state ^ byte * P5, 11) * P1
    state &= MASK
    state = (state ^ state >> 33) * P2 & MASK
    state = (state ^ state >> 29) * P3 & MASK
    return state ^ state >> 32


class Entry(NamedTuple):
    key: bytes
    value: bytes
    time_left: int
    charge: Optional[int]


class Snapshot:
    def __init__(self, data: bytes) -> None:
        self.stream, self.checksum = io.BytesIO(data), 0
        magic, version, self.flags, self.saved_at = struct.unpack("<8sIIq", self.part(24))
        assert magic == bytes.fromhex("89 4B 41 50 53 4E 0D 0A") and version == 1
        self.entries: list[Entry] = []
        while size := self.number():
            block = io.BytesIO(self.part(size))
            while block.tell() < size:
                self.entries.append(entry_from(block))
        assert self.number() == len(self.entries) and not self.stream.read()

    def part(self, size: int) -> bytes:
        content = self.stream.read(size)
        self.checksum = xxh64(content, self.checksum)
        assert self.stream.read(8) == self.checksum.to_bytes(8, "little")
        return content

    def number(self) -> int:
        return int.from_bytes(self.part(8), "little")


def varint_from(block: io.BytesIO) -> int:
    (byte,) = block.read(1)
    return byte if byte < 128 else byte - 128 + 128 * varint_from(block)


def entry_from(block: io.BytesIO) -> Entry:
    key_size, has_charge = divmod(varint_from(block), 2)
    value_size, time_left = varint_from(block), varint_from(block)
    charge = varint_from(block) if has_charge else None
    return Entry(block.read(key_size), block.read(value_size), time_left, charge)


def as_the_library_reads(data: bytes) -> list[Entry]:
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(data)
        lines = subprocess.check_output([SAMPLE, "list", file.name], encoding="ascii").split()
    return [
        Entry(bytes.fromhex(key), bytes.fromhex(value), int(left), int(charge) if charge else None)
        for key, value, left, charge in (line.split(",") for line in lines)
    ]


class Specification(unittest.TestCase):
    def test_the_checksum_is_the_one_that_the_manual_names(self) -> None:
        self.assertEqual(xxh64(b"", 0), 0xEF46DB3751D8E999)

    def test_a_new_snapshot_holds_what_the_kept_one_does(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.check_call([SAMPLE, "save", Path(folder, "new")])
            new = Path(folder, "new").read_bytes()
        kept = (HERE / "version1.snapshot").read_bytes()
        for data in new, kept:
            self.assertEqual(Snapshot(data).entries, as_the_library_reads(data))
        self.assertEqual(set(Snapshot(new).entries), set(Snapshot(kept).entries))
        self.assertIn(Entry(b"dear", b"v", 7000, 2**50), Snapshot(new).entries)
        self.assertEqual(Snapshot(new).flags, 0)
        self.assertAlmostEqual(Snapshot(new).saved_at / 1000, time.time(), delta=600)

    def test_the_manuals_example(self) -> None:
        manual = (HERE.parents[1] / "docs/snapshots.md").read_text(encoding="utf-8")
        data = bytes.fromhex(" ".join(re.findall(r"^(?:[0-9A-F]{2} )+", manual, re.MULTILINE)))
        expected = [Entry(b"id", b"ada", 300, None), Entry(b"n", b"", 0, 64)]
        self.assertEqual(Snapshot(data).entries, expected)
        self.assertEqual(as_the_library_reads(data), expected)


if __name__ == "__main__":
    unittest.main()
