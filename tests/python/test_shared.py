"""Several processes on one store: sharing, waiting, forking and pickling."""

import copy
import math
import multiprocessing
import pickle
import shutil
import signal
import textwrap
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta

import siftkv
from harness import StoreTest, forks_beside_threads, numbered


def claim_all(db, name):
    return [db.get_or_put(key, name) or name for key in numbered(2000)]


class SharingTest(StoreTest):
    def test_each_handle_sees_the_others_writes_at_once(self):
        first, second = self.open(shared=True), self.open(shared=True)
        first["a"] = "1"
        self.assertEqual((second["a"], second.add_many(["a", "b"])), (b"1", [False, True]))
        first.load({"c": "3"})
        self.assertEqual(second.pop("c"), b"3")
        second.delete_range(prefix="a")
        self.assertEqual(first, {b"b": b""})

    def test_shared_and_exclusive_writers_refuse_each_other(self):
        for shared in (True, False):
            with self.open(shared=shared):
                self.assertRaises(siftkv.LockedError, self.open, shared=not shared)
        self.assertRaises(siftkv.InvalidError, self.open, shared=True, read_only=True)

    def test_processes_that_get_it_pickled_agree_on_each_winner(self):
        db = self.open(shared=True, write_buffer_bytes=16384)
        with ProcessPoolExecutor(3, multiprocessing.get_context("spawn")) as pool:
            for winners in pool.map(claim_all, [db] * 3, [b"a", b"b", b"c"]):
                self.assertTrue(winners == db.get_many(numbered(2000)))

    @forks_beside_threads
    def test_it_goes_on_in_the_children_of_forks(self):
        self.run_program("""
            import os, siftkv, sys, threading
            db = siftkv.open("db", shared=True, write_buffer_bytes=16384)
            keys = [b"%d" % number for number in range(1000)]
            scan, is_done = db.scan(), False

            def write():
                while not is_done:
                    db.put("busy", bytes(99)), db.has_many(keys)

            thread = threading.Thread(target=write)
            thread.start()
            for child in range(4):
                if os.fork() == 0:
                    db[f"won/{child}"] = str(sum(db.add(key) for key in keys))
                    db.flush()
                    sys.exit(list(scan) != [])
            statuses = [os.wait()[1] for _ in range(4)]
            is_done = True
            thread.join()
            assert not any(statuses), statuses
            assert sum(int(count) for _, count in db.scan(prefix="won/")) == len(keys)
            db.verify()
            """)


class PicklingTest(StoreTest):
    def test_a_copy_has_the_options_and_a_life_of_its_own(self):
        with self.open(shared=True, ttl=100) as db:
            pickled = pickle.dumps(db)
        with pickle.loads(pickled) as again, copy.copy(again) as third:
            again["k"] = "v"
            self.assertAlmostEqual(third.expiry("k"), time.time() + 100, delta=50)
        with pickle.loads(pickle.dumps(self.open(read_only=True))) as reader:
            self.assertEqual(reader["k"], b"v")
            self.assertRaises(siftkv.ReadOnlyError, reader.add, "other")
        shutil.rmtree(self.folder / "db")
        self.assertRaises(siftkv.NoStoreError, pickle.loads, pickled)

    def test_a_relative_path_survives_a_change_of_directory(self):
        self.run_program("""
            import os, pickle, siftkv
            db = siftkv.open("db", shared=True)
            os.chdir("db")
            pickle.loads(pickle.dumps(db)).add("k")
            assert "k" in db
            """)

    def test_any_other_says_why_it_cannot(self):
        db = self.open(shared=True)
        self.assertRaisesRegex(TypeError, "shared=True", pickle.dumps, self.open("other"))
        self.assertRaisesRegex(TypeError, "moment", pickle.dumps, db.snapshot())
        db.close()
        self.assertRaises(siftkv.ClosedError, pickle.dumps, db)


class OpenWaitTest(StoreTest):
    def test_it_gives_up_no_sooner_than_it_was_told(self):
        self.open()
        start = time.monotonic()
        self.assertRaises(siftkv.LockedError, self.open, wait=timedelta(milliseconds=120))
        self.assertGreaterEqual(time.monotonic() - start, 0.12)

    def test_it_gets_the_store_once_that_is_free(self):
        closer = threading.Timer(0.15, self.open().close)
        closer.start()
        self.assertTrue(self.open(wait=math.inf).add("k"))
        closer.join()

    def test_ctrl_c_ends_it(self):
        self.open()
        self.run_program("""
            import math, siftkv, signal
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            siftkv.open("db", wait=math.inf)
            """, status=-signal.SIGINT, errors="KeyboardInterrupt")


# A child is stopped inside a write, by the signal that its file size limit sends. A timer's signal
# stands for Ctrl-C.
WRITE, COMMIT = 'db["never"] = "stored"', "db.close()"
BESIDE_A_STOPPED_WRITER = """
    import ctypes, os, resource, siftkv, signal, sys, threading
    db = siftkv.open("db", shared=True)
    db["k"] = "v"
    if (child := os.fork()) == 0:
        libc = ctypes.CDLL(None)
        libc.prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
        db["k"] = "v"
        stop = ctypes.CFUNCTYPE(None, ctypes.c_int)(lambda _: os.kill(os.getpid(), signal.SIGSTOP))
        libc.signal(signal.SIGXFSZ, stop)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        {stopped_call}
    assert os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1])

    def soon(handler, seconds=0.08):
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, seconds)

    def kill_child(*unused):
        os.kill(child, signal.SIGKILL)
    """


@forks_beside_threads
class WriteWaitTest(StoreTest):
    def run_beside_a_stopped_writer(self, code, stopped_call=WRITE, **expected):
        start = BESIDE_A_STOPPED_WRITER.format(stopped_call=stopped_call)
        self.run_program(textwrap.dedent(start) + textwrap.dedent(code), **expected)

    def test_ctrl_c_ends_each_kind_of_write_with_nothing_written(self):
        self.run_beside_a_stopped_writer("""
            for call in (lambda: db.put("a", ""), lambda: db.add("b"), lambda: db.delete("k"),
                         lambda: db.get_or_put("c", ""), lambda: db.pop("k"), db.clear, db.flush,
                         lambda: db.load(["d"]), db.compact):
                try:
                    soon(signal.default_int_handler)
                    call()
                    sys.exit(f"{call} did not wait")
                except KeyboardInterrupt:
                    assert db == {b"k": b"v"}
            kill_child()
            assert db.add("after")
            """)
        self.assertEqual(list(self.open()), [b"after", b"k"])

    def test_the_write_goes_on_after_a_handler_that_does_not_raise(self):
        self.run_beside_a_stopped_writer("""
            soon(kill_child)
            assert db.add_many(["k", "new", "new"]) == [False, True, False]
            """)

    def test_one_ctrl_c_ends_the_program(self):
        for block in ("with db", "if db"):
            self.run_beside_a_stopped_writer(f"""
                soon(signal.default_int_handler)
                {block}:
                    db.add("new")
                """, status=-signal.SIGINT, errors=r"\nKeyboardInterrupt\n\Z")

    def test_ctrl_c_ends_a_close_or_keeps_it_from_waiting(self):
        for call in ("db.close()", "with db: db.flush()"):
            self.run_beside_a_stopped_writer(f"""
                soon(signal.default_int_handler)
                {call}
                """, COMMIT, status=-signal.SIGINT, errors="^siftkv: a close was interrupted")

    def test_a_close_ends_the_waits_of_other_threads(self):
        self.run_beside_a_stopped_writer("""
            def write():
                try:
                    db.add("new")
                except siftkv.ClosedError:
                    kill_child()

            thread = threading.Thread(target=write)
            thread.start()
            thread.join(0.1)
            db.close()
            thread.join()
            """)
        self.assertEqual(list(self.open()), [b"k"])
