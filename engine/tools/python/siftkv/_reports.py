"""What the library tells of a store, read from the records that native/reports.c writes."""

import os
import struct
from typing import NamedTuple

FILTERINGS = {"none": 64, "bloom": 65, "fuse": 66}
OUTCOMES = ("out_of_range", "rejected", "false_positive", "absent", "deleted", "found")
FINDING_KINDS = ("damage", "rebuilt", "set_aside", "may_be_lost", "may_have_returned")
EVENT_KINDS = ("recovery", "flush", "compaction", "stall", "no_room", "failure")


class File(NamedTuple):
    """A sorted file, as siftkv_file_info describes it."""

    name: str
    filtering: str
    smallest_key: bytes
    largest_key: bytes
    filter_bits_per_key: float
    expected_rate: float
    run: int
    entry_count: int
    deletion_count: int
    expiring_count: int
    disk_bytes: int
    filter_bytes: int
    index_bytes: int
    probe_count: int
    prefix_size: int


class Step(NamedTuple):
    """A place that a lookup asked. `outcome` is a siftkv_step_outcome, such as "rejected"."""

    outcome: str
    in_memtable: bool
    run: int
    file: str | None


class Finding(NamedTuple):
    """What verify saw or repair did. `kind` is a siftkv_finding_kind, such as "damage"."""

    kind: str
    message: str


class Event(NamedTuple):
    """Something that a store did or suffered. `kind` is a siftkv_event_kind, such as "stall"."""

    number: int
    time: float  # when it ended, as time.time() counts
    kind: str
    duration: float  # in seconds
    message: str


def split(records: bytes, most_splits: int = -1) -> list[list[str]]:
    return [record.split(" ", most_splits) for record in os.fsdecode(records).split("\0")[:-1]]


def read_files(records: bytes) -> list[File]:
    names = {str(number): name for name, number in FILTERINGS.items()}
    return [File._make((name, names[filtering], bytes.fromhex(smallest), bytes.fromhex(largest),
                        *struct.unpack("dd", bytes.fromhex(bits + rate)), *map(int, numbers)))
            for name, filtering, smallest, largest, bits, rate, *numbers in split(records)]


def read_steps(records: bytes) -> list[Step]:
    return [Step(OUTCOMES[int(outcome)], in_memtable == "1", int(run), file or None)
            for outcome, in_memtable, run, file in split(records)]


def read_events(records: bytes) -> list[Event]:
    return [Event(int(number), int(ms) / 1e3, EVENT_KINDS[int(kind)], int(ns) / 1e9, message)
            for number, ms, kind, ns, message in split(records, 4)]


def read_findings(records: bytes) -> list[Finding]:
    return [Finding(FINDING_KINDS[int(kind)], message) for kind, message in split(records, 1)]
