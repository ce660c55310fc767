"""Dedups lines on a Dask cluster, for more keys than one machine's disk holds.

    python3 dask_shards.py SCHEDULER STORES OUTPUT INPUT...

Each worker owns one shard: a store in the folder STORES on its own disk. A line goes to the shard
that its hash names, so equal lines meet in one store and no store is shared. The workers must keep
their names (dask worker --name) from run to run. All of them read the INPUT files, each of which
must fit in memory, and write the new lines of each to the folder OUTPUT.

Dask may run a task twice, and then a plain add_many would call all its lines seen. So a key's value
names the task that brought it first, by its input, and a task keeps the lines that it brought.
"""

import hashlib
import math
import operator
import sys
from pathlib import Path

from distributed import Client

import siftkv

Records = dict[bytes, bytes]  # by their keys


def split(path: Path, shard_count: int) -> list[Records]:
    shards: list[Records] = [{} for _ in range(shard_count)]
    with open(path, "rb") as lines:
        for line in lines:
            record = line.removesuffix(b"\n")
            key = hashlib.sha256(record).digest()  # hash() differs from process to process
            shards[int.from_bytes(key[:8], "little") % shard_count][key] = record
    return shards


def write_new(records: Records, source: Path, shard: str, store: Path, output: Path) -> int:
    origin = hashlib.sha256(b"".join([bytes(source), *records])).digest()[:8]
    store.parent.mkdir(parents=True, exist_ok=True)
    with siftkv.open(store, wait=math.inf) as db:  # a worker's threads take turns
        if (held := db.setdefault("shard", shard).decode()) != shard:
            raise ValueError(f"{store} is shard {held}, not {shard}: the workers have changed")
        db.add_many(records, [origin] * len(records))
        new = [record for record, first in zip(records.values(), db.get_many(records))
               if first == origin]
    (output / f"{source.name}.{origin.hex()}").write_bytes(b"".join(each + b"\n" for each in new))
    return len(new)


def main(scheduler: str, stores: Path, output: Path, *inputs: Path) -> None:
    output.mkdir(exist_ok=True)
    with Client(scheduler) as client:  # type: ignore[no-untyped-call]
        workers = sorted(client.run(lambda dask_worker: dask_worker.name).values(), key=str)
        if not workers:
            sys.exit(f"{scheduler} has no workers")
        counts = []
        for path in dict.fromkeys(inputs):
            shards = client.submit(split, path, len(workers), pure=False)
            for number, worker in enumerate(workers):
                counts.append(client.submit(
                    write_new, client.submit(operator.getitem, shards, number), path,
                    f"{number} of {len(workers)}", stores / str(worker), output, workers=[worker]))
        print(sum(client.gather(counts)), "new lines")


if __name__ == "__main__":
    if len(sys.argv) < 5:
        sys.exit(__doc__)
    main(sys.argv[1], *(Path(each).resolve() for each in sys.argv[2:]))
