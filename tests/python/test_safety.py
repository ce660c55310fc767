"""What the C library forbids, a Python program may try. It gets an exception at worst."""

import contextlib
import threading

import siftkv
from harness import StoreTest, forks_beside_threads, numbered

READS = [len, bool, iter, lambda db: "k" in db, lambda db: db["k"], lambda db: db.get("k"),
         lambda db: db.has_many(["k"]), lambda db: db.get_many(["k"]), lambda db: db.expiry("k"),
         lambda db: list(db.items()), lambda db: db.stats(), lambda db: db.files(),
         lambda db: db.explain("k"), lambda db: db.preload(), lambda db: db.use_filters(True),
         lambda db: db.health()]
WRITES = [lambda db: db.put("k", "v"), lambda db: db.add("k"), lambda db: db.delete("m"),
          lambda db: db.delete_range(prefix="m"), lambda db: db.load(["k"]),
          lambda db: db.snapshot().get("k"), siftkv.Store.sync, siftkv.Store.flush,
          siftkv.Store.compact, siftkv.Store.refresh, siftkv.Store.wait_idle,
          lambda db: db.get_or_put("k", "v"), siftkv.Store.events]


def in_threads(tasks):
    """Runs them side by side, and returns their results."""
    results = {}
    threads = [threading.Thread(target=lambda at=at, task=task: results.update({at: task()}))
               for at, task in enumerate(tasks)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return [results[at] for at in range(len(threads))]


class ClosingTest(StoreTest):
    def test_every_call_on_something_closed_raises(self):
        db = self.open()
        snapshot = db.snapshot()
        db.close()
        db.close()
        for call in READS + WRITES + [lambda db: db.backup(self.folder / "copy")]:
            self.assertRaises(siftkv.ClosedError, call, db)
        for call in READS:
            self.assertRaises(siftkv.ClosedError, call, snapshot)

    def test_closing_ends_the_scans_and_frees_the_store(self):
        db = self.open()
        db.load(numbered(100))
        scans = [iter(db), db.scan(), iter(db.snapshot().values())]
        for scan in scans * 2:
            next(scan)
        finished = iter(db)
        list(finished)
        db.close()
        for scan in scans:
            self.assertRaises(siftkv.ClosedError, next, scan)
        self.assertEqual(list(finished), [])
        self.assertEqual(len(self.open()), 100)

    def test_a_scan_keeps_its_store_open_and_no_longer(self):
        scan = iter(siftkv.open(self.folder / "other"))
        self.assertRaises(siftkv.LockedError, self.open, "other")
        self.assertEqual(list(scan), [])
        del scan
        self.open("other")

    def test_closing_under_other_threads_calls(self):
        calls = READS + WRITES
        for attempt in range(10):
            db = self.open(write_buffer_bytes=4096)
            db.load(["k", *numbered(500)], replace=True)
            start = threading.Barrier(len(calls) + 2)

            def repeat(call):
                start.wait()
                with self.assertRaises(siftkv.ClosedError):
                    while True:
                        call(db)

            def close():
                start.wait()
                for _ in range(attempt * 3):
                    with contextlib.suppress(siftkv.ClosedError):
                        db.add("n")
                db.close()
                siftkv.verify(db.path)

            in_threads([close, close] + [lambda call=call: repeat(call) for call in calls])

    def test_an_iterable_may_close_the_store(self):
        def closing(db):
            yield from numbered(20000)
            db.close()
            yield b"last"

        for name in ("load", "add_many", "has_many", "get_many"):
            db = self.open()
            self.assertRaises(siftkv.ClosedError, getattr(db, name), closing(db))
        self.assertFalse(self.open())

    def test_closing_stops_a_load_at_its_next_entry(self):
        db, taken = self.open(), []

        def keys():
            for key in numbered(100):
                taken.append(key)
                if len(taken) == 3:
                    in_threads([db.close])
                yield key

        self.assertRaises(siftkv.ClosedError, db.load, keys())
        self.assertEqual(len(taken), 3)
        self.assertFalse(self.open())


class ImportTest(StoreTest):
    def test_each_import_has_its_own_classes_and_is_freed(self):
        self.run_program("""
            import gc, importlib, sys, weakref

            def import_anew():
                for name in [name for name in sys.modules if name.startswith("siftkv")]:
                    del sys.modules[name]
                return importlib.import_module("siftkv")

            def check(package, db):
                assert type(db.scan()) is package.Scan and type(db.snapshot()) is package.Snapshot
                assert db.load(["k"]) == 1
                for call in (lambda: package.open("db"), lambda: package.verify("none"),
                             lambda: db.add(bytes(70000)), lambda: db.load([(1, 2, 3)])):
                    try:
                        call()
                    except package.Error:
                        continue
                    raise AssertionError("it did not fail")

            first = import_anew()
            db = first.open("db")
            second = import_anew()
            check(first, db)
            check(second, second.open("other"))
            classes = [weakref.ref(import_anew().Scan) for _ in range(40)]  # past Py_AtExit's 32
            for cleanup in sys.modules["typing"]._cleanups:  # its caches hold classes
                cleanup()
            gc.collect(), gc.collect()
            assert not any(each() for each in classes[:-1])
            check(first, db)
            """)

    def test_a_subinterpreter_works_or_is_refused(self):
        # mod_wsgi makes this kind, which shares the GIL. The other kind came with Python 3.12.
        self.run_program("""
            import _testcapi, siftkv, sys
            db = siftkv.open("db")
            assert 0 == _testcapi.run_in_subinterp('''if True:
                import siftkv
                other = siftkv.open("other")
                other.load(["k"])
                try:
                    siftkv.open("db")
                except siftkv.LockedError:
                    other["refused"] = ""
                ''')
            assert list(siftkv.open("other")) == [b"k", b"refused"]
            try:
                siftkv.open("db")
            except siftkv.LockedError:
                assert type(db.scan()) is siftkv.Scan
            if sys.version_info >= (3, 13):
                import _interpreters
                failure = _interpreters.exec(_interpreters.create("isolated"), "import siftkv")
                assert failure.type.__name__ == "ImportError", failure
            """)


class IterablesTest(StoreTest):
    def test_an_exception_in_an_iterable_changes_nothing(self):
        def failing():
            yield from numbered(20000)
            raise ZeroDivisionError

        db = self.open(write_buffer_bytes=65536)
        db["k"] = "v"
        for call in (db.add_many, db.has_many, db.get_many, db.load,
                     lambda keys: db.load(keys, replace=True)):
            self.assertRaises(ZeroDivisionError, call, failing())
        self.assertEqual(db, {b"k": b"v"})
        self.assertEqual(db.load(["next"]), 1)

    def test_a_list_and_its_keys_may_change_during_a_call(self):
        db = self.open()
        keys, is_done = [], threading.Event()

        def change():
            while not is_done.is_set():
                keys[:] = [bytearray(key) for key in numbered(2000)]
                for key in keys:
                    key.clear()
                keys.clear()

        def call():
            try:
                for _ in range(20):
                    db.add_many(keys), db.has_many(keys), db.get_many(keys), db.load(keys)
            finally:
                is_done.set()

        in_threads([change, call])
        self.assertLessEqual(set(db), {b"", *numbered(2000)})


class ThreadsTest(StoreTest):
    def test_one_thread_wins_each_key(self):
        db = self.open()
        keys = list(numbered(500))
        added = in_threads([lambda: [key for key in keys if db.add(key, key)]] * 4)
        popped = in_threads([lambda: [key for key in keys if db.pop(key, None)]] * 4)
        self.assertEqual((sorted(sum(added, [])), sorted(sum(popped, []))), (keys, keys))

    def test_a_shared_scan_gives_each_entry_once(self):
        db = self.open()
        db.load(numbered(20000))
        scan = iter(db)

        def take():
            taken = []
            while True:
                with contextlib.suppress(siftkv.BusyError):
                    for key in scan:
                        taken.append(key)
                    return taken

        self.assertTrue(sorted(sum(in_threads([take] * 3), [])) == list(numbered(20000)))

    def test_other_threads_run_during_calls(self):
        # With so long an interval, the other thread gets a turn only if a call gives up the GIL.
        self.run_program("""
            import siftkv, sys, threading
            sys.setswitchinterval(1000)
            db = siftkv.open("db")
            keys = [b"%d" % number for number in range(1000)]
            for call in [lambda: db.add_many(keys), lambda: db.has_many(keys), db.sync, db.compact,
                         lambda: db.get_many(keys), lambda: db.load(keys), lambda: "1" in db,
                         lambda: db["1"], lambda: db.put("k", "v"), lambda: list(db.scan())]:
                gate, turns = threading.Lock(), []
                gate.acquire()
                thread = threading.Thread(target=lambda: turns.append(gate.acquire()))
                thread.start()
                gate.release()
                while not turns:
                    call()
                thread.join()
            """)


# Calls `stops` on ever larger stores of two runs, until one compaction lasts long enough.
STOP_A_COMPACTION = """
            for doubling in range(6):
                db = siftkv.open(f"db{doubling}")
                for half in (b"%da", b"%db"):
                    db.load(map(half.__mod__, range(200_000 << doubling)))
                if stops(db):
                    break
            else:
                raise AssertionError("every compaction went on to its end")
            siftkv.verify(db.path)
            assert len(siftkv.open(db.path, read_only=True)) == 400_000 << doubling
"""


class InterruptTest(StoreTest):
    def test_ctrl_c_stops_a_load_that_runs_no_python_code(self):
        self.run_program("""
            import itertools, os, signal, siftkv, threading
            db = siftkv.open("db", write_buffer_bytes=1 << 20)
            db["k"] = "v"
            started = threading.Lock()
            started.acquire()
            threading.Thread(
                target=lambda: started.acquire() and os.kill(os.getpid(), signal.SIGINT)).start()
            try:
                db.load(itertools.chain(iter(started.release, None), itertools.repeat("x")))
            except KeyboardInterrupt:
                assert db == {b"k": b"v"}
            """)

    def test_ctrl_c_stops_a_compaction(self):
        self.run_program("""
            import signal, siftkv

            def interrupt(number, frame):
                if frame.f_code.co_name == "compact":
                    raise KeyboardInterrupt

            def stops(db):
                signal.signal(signal.SIGALRM, interrupt)
                signal.setitimer(signal.ITIMER_REAL, 0.01)
                try:
                    db.compact()
                except KeyboardInterrupt:
                    db.delete("writing goes on")
                    return db.stats()["run_count"] > 1
            """ + STOP_A_COMPACTION)

    def test_a_callback_may_close_the_store_under_a_compaction(self):
        self.run_program("""
            import siftkv

            def stops(db):
                try:
                    db.compact(progress=lambda done, total: 0 < done < total and db.close())
                except siftkv.ClosedError:
                    return True
            """ + STOP_A_COMPACTION)


class ProcessTest(StoreTest):
    @forks_beside_threads
    def test_a_child_reads_but_cannot_write_or_harm(self):
        self.run_program("""
            import os, siftkv, sys, threading
            writer = siftkv.open("db", write_buffer_bytes=65536)
            keys = [b"%d" % number for number in range(3000)]
            writer.load(keys)
            reader, snapshot = siftkv.open("db", read_only=True), writer.snapshot()
            is_done = False

            def repeat(call):
                while not is_done:
                    call()

            threads = [threading.Thread(target=repeat, args=[call]) for call in (
                lambda: list(reader.items()), lambda: reader.has_many(keys), reader.refresh,
                lambda: writer.load(keys), lambda: writer.put("1", bytes(999)), writer.compact,
                lambda: list(writer.snapshot()))]
            for thread in threads:
                thread.start()
            statuses = []
            for _ in range(15):
                if os.fork() == 0:
                    assert all(reader.has_many(keys)) and len(list(snapshot)) == len(keys)
                    try:
                        writer["child"] = ""
                    except siftkv.InvalidError:
                        writer.close()
                        sys.exit(0)
                    sys.exit("the child wrote")
                statuses.append(os.wait()[1])
            is_done = True
            for thread in threads:
                thread.join()
            assert not any(statuses), statuses
            assert set(writer) == set(keys)
            writer.verify()
            """)

    def test_a_fork_inside_a_load_leaves_it_to_the_parent(self):
        self.run_program("""
            import os, siftkv, sys
            db = siftkv.open("db", write_buffer_bytes=65536)

            def keys():
                yield from map(str, range(30000))
                if os.fork():
                    assert os.wait()[1] == 0
                yield "last"

            try:
                assert db.load(keys()) == len(db) == 30001
            except siftkv.InvalidError:
                sys.exit(0)
            print(db.verify())
            """)
        self.assertEqual(len(self.open()), 30001)

    def test_exit_closes_the_store_after_the_last_python_code(self):
        self.run_program("""
            import atexit
            atexit.register(lambda: (db.put("atexit", ""), db.compact()))
            import ctypes, siftkv
            db = siftkv.open("db")
            scan = db.snapshot().scan()
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(scan))  # so that it is never freed

            class Late:
                def __del__(self, db=db):
                    db["finalizer"] = bytes(8 << 20)

            late = Late()
            """)
        db = self.open(read_only=True)
        self.assertEqual(list(db), [b"atexit", b"finalizer"])
        self.assertEqual(db.stats()["file_count"], 2, "only a close flushes the long log")

    def test_exit_under_daemon_threads(self):
        for _ in range(5):
            self.run_program("""
                import itertools, siftkv, threading
                db = siftkv.open("db", write_buffer_bytes=65536)
                keys = [b"%d" % number for number in range(3000)]
                calls = [lambda: db.put("k", bytes(999)), lambda: db.get_many(keys), db.compact,
                         lambda: db.load(keys), lambda: list(db.snapshot().items()), db.verify,
                         lambda: siftkv.open("db", read_only=True)]
                started = threading.Barrier(len(calls) + 1)

                def repeat(call):
                    call()
                    started.wait()
                    while True:
                        call()

                for call in calls:
                    threading.Thread(target=repeat, args=[call], daemon=True).start()
                started.wait()
                db.sync()
                """)
            siftkv.verify(self.folder / "db")

    def test_a_full_disk_is_raised_and_told_again_at_exit(self):
        for keeps, told in (("", "NoSpaceError: "), ("leak(ctypes.py_object(db))", "^siftkv: ")):
            printed = self.run_program(f"""
                import ctypes, resource, siftkv
                db, leak = siftkv.open("db"), ctypes.pythonapi.Py_IncRef
                {keeps}
                resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
                try:
                    db["k"] = bytes(1 << 20)
                except siftkv.NoSpaceError as error:
                    print(isinstance(error, OSError))
                """, errors=told)
            self.assertEqual(printed, "True\n")
