"""No call keeps or loses a reference, whether it succeeds or fails."""

import contextlib
import gc
import os
import sys

import siftkv
from harness import StoreTest

REPEAT_COUNT = 60
IMMORTAL_COUNT = 2**30  # from Python 3.12 on, the counts of None and the like mean nothing


class LeakTest(StoreTest):
    def assert_balanced(self, call, watched):
        def repeat():
            for _ in range(REPEAT_COUNT):
                with contextlib.suppress(siftkv.Error, KeyError, TypeError):
                    call()
            gc.collect()
            return [sys.getallocatedblocks(), len(os.listdir("/proc/self/fd")),
                    *(min(sys.getrefcount(each), IMMORTAL_COUNT) for each in watched)]

        before, after = repeat(), repeat()
        drift = max(abs(first - second) for first, second in zip(before, after))
        self.assertLess(drift, REPEAT_COUNT / 2, (call.__code__.co_firstlineno, before, after))

    def test_calls_leave_no_references_behind(self):
        db, closed = self.open(), self.open("closed")
        closed.close()
        key, text, array, absent = os.urandom(9), "é" * 9, bytearray(b"array"), os.urandom(9)
        big, progress, path = bytes(70000), lambda done, total: None, self.folder / "other"
        keys = [key, text, array]
        watched = [*keys, keys, absent, big, progress, db, closed, None, True, False, b"",
                   siftkv.Store, siftkv.Snapshot, siftkv.Scan, siftkv.ClosedError]

        def write_batch(store, expected, written):
            with store.batch() as batch:
                batch.expect(absent, expected)
                batch.put(written, array, ttl=99)
                batch.delete(absent)

        for store in (db, closed):
            for call in [
                lambda: store.put(key, text), lambda: store.put(array, key, ttl=99),
                lambda: store.put(key, 5), lambda: store.put(big, key), lambda: store.add(text),
                lambda: store.get_or_put(text, key), lambda: store.get_or_put(big, key),
                lambda: (store.health(), store.events()), lambda: closed.close(quickly=keys),
                lambda: store.add_many(keys, keys), lambda: store.add_many(keys, [key]),
                lambda: store.add_many([*keys, 5]), lambda: store.add_many(key),
                lambda: (key in store, text in store, array in store, absent in store),
                lambda: store[array], lambda: store[absent], lambda: store.get(absent, keys),
                lambda: store.get(absent), lambda: store.expiry(array), lambda: store.expiry(key),
                lambda: store.expiry(absent), lambda: store.has_prefix(text),
                lambda: store.has_many([*keys, absent]), lambda: store.get_many([*keys, absent]),
                lambda: store.get_many([*keys, None]), lambda: store.count(start=key),
                lambda: (list(store), list(store.values()), list(store.scan(stop=key))),
                lambda: list(store.scan_with_expiry()), lambda: next(store.scan().__enter__()),
                lambda: write_batch(store, None, key), lambda: write_batch(store, key, key),
                lambda: write_batch(store, None, big), lambda: store.delete_range(prefix=absent),
                lambda: store.load([key, (text, array)], replace=True, progress=progress),
                lambda: store.load([key, (text, 5)]), lambda: store.load([keys]),
                lambda: store.load([big]), lambda: store.snapshot().get(key),
                lambda: (store.stats(), store.files(), store.explain(text)),
                lambda: (store.sync(), store.use_filters(keys), store.verify(progress=progress)),
                lambda: store.backup(db.path), lambda: siftkv.open(store.path, read_only=True),
                lambda: siftkv.open(path, must_exist=True),
            ]:
                self.assert_balanced(call, watched)

    def test_a_leak_would_be_seen(self):
        kept = []
        self.assertRaises(AssertionError, self.assert_balanced, lambda: kept.append(self), [self])
        self.assertRaises(AssertionError, self.assert_balanced, lambda: kept.append(object()), [])
