"""Finds duplicate files with a pool of processes that all write one store.

    python3 pool.py digests.db FOLDER

It prints each file whose contents were first seen under another name, in this run or an earlier
one. Of equal files exactly one counts as the first, whichever workers get them.
"""

import hashlib
import multiprocessing
import os
import sys
from pathlib import Path

import siftkv


class Worker:
    db: siftkv.Store  # set in each process of the pool


def start_worker(store: siftkv.Store) -> None:
    """A forked worker inherits the store. Any other gets it pickled, which opens it again."""
    Worker.db = store


def find_original(path: Path) -> tuple[Path, Path]:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while piece := file.read(1 << 20):
            digest.update(piece)
    first = Worker.db.get_or_put(digest.digest(), bytes(path))
    return path, path if first is None else Path(os.fsdecode(first))


def main(store_path: Path, folder: Path) -> None:
    files = (path for path in folder.resolve(strict=True).rglob("*") if path.is_file())
    with (siftkv.open(store_path, shared=True) as store,
          multiprocessing.Pool(4, start_worker, [store]) as pool):
        for path, original in pool.imap_unordered(find_original, files, chunksize=16):
            if original != path:
                print(path, "repeats", original)
        store.sync()  # for the workers' writes too


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
