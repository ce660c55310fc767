"""Appends each line of INPUT to OUTPUT unless it has been seen, in this run or an earlier one.

    python3 dedup_file.py seen.db INPUT OUTPUT

Kill it at any moment and run it again: no line is lost or doubled.

The obvious way, add_many and then write, loses the lines of a batch if the process dies between
the two, since the store already calls them seen. So the lines are written first. Then one atomic
batch remembers them together with the output's size, and a new run cuts the output back to that.
"""

import hashlib
import os
import sys
from pathlib import Path
from typing import BinaryIO

import siftkv

BATCH_BYTES = 1 << 20
SIZE_KEY = "output size"  # no digest has this length


def drop_unremembered(db: siftkv.Store, output: BinaryIO) -> None:
    found = output.seek(0, os.SEEK_END)
    remembered = int(db.setdefault(SIZE_KEY, str(found)))
    if found < remembered:
        sys.exit(f"{output.name} has {found} bytes, but {remembered} were written to it")
    db.sync()
    output.truncate(remembered)


def append_new(db: siftkv.Store, lines: list[bytes], output: BinaryIO) -> None:
    # A digest is a short key for a line of any length. The dict drops repeats within the batch.
    records = (line.removesuffix(b"\n") for line in lines)
    by_key = {hashlib.sha256(record).digest(): record for record in records}
    new = [key for key, is_seen in zip(by_key, db.has_many(by_key)) if not is_seen]
    if not new:
        return
    output.writelines(by_key[key] + b"\n" for key in new)
    output.flush()
    os.fsync(output.fileno())  # so that after a power cut, too, the store is never ahead
    with db.batch() as batch:
        for key in new:
            batch.put(key, b"")
        batch.put(SIZE_KEY, str(output.seek(0, os.SEEK_END)))


def main(store_path: Path, input_path: Path, output_path: Path) -> None:
    with (open(input_path, "rb") as source, siftkv.open(store_path) as db,
          open(output_path, "ab") as output):
        drop_unremembered(db, output)
        while lines := source.readlines(BATCH_BYTES):
            append_new(db, lines, output)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
