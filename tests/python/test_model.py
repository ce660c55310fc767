"""Random operations, with a dict as the model."""

import random

import siftkv
from harness import StoreTest


def within(model, prefix=None, start=None, stop=None):
    return sorted((key, value) for key, value in model.items()
                  if key.startswith(prefix or b"") and key >= (start or b"")
                  and (stop is None or key < stop))


class Trial:
    """Each method that starts with `do` makes one step in the store and in the model."""

    def __init__(self, test, seed, options):
        self.test, self.same = test, test.assertEqual
        self.chance = random.Random(seed)
        self.open = lambda: test.open(str(seed), write_buffer_bytes=4096, **options)
        self.db, self.model = self.open(), {}
        self.moments = []

    def key(self):
        return bytes(self.chance.choices(b"\0ab\xfe\xff", k=self.chance.randrange(5)))

    def keys(self):
        return [self.key() for _ in range(self.chance.randrange(100))]

    def value(self):
        return self.chance.randbytes(self.chance.choice([0, 1, 8, 200]))

    def disguised(self, data):
        forms = [data, bytearray(data), memoryview(data)]
        return self.chance.choice(forms + [data.decode()] if data.isascii() else forms)

    def range(self):
        return {name: self.key() for name in ("prefix", "start", "stop")
                if self.chance.random() < 0.4}

    def do_set(self):
        key, value = self.key(), self.value()
        self.db[self.disguised(key)] = self.disguised(value)
        self.model[key] = value

    def do_put_until(self):
        key, value = self.key(), self.value()
        if self.chance.random() < 0.5:
            self.db.put(key, value, expires_at=1)
            self.model.pop(key, None)
        else:
            self.db.put(key, value, ttl=3600)
            self.model[key] = value

    def do_as_a_dict_does(self):
        name, *arguments = self.chance.choice([
            ("__getitem__", self.key()), ("__delitem__", self.key()), ("__contains__", self.key()),
            ("get", self.key()), ("get", self.key(), 7), ("pop", self.key()),
            ("pop", self.key(), None), ("setdefault", self.key(), self.value()), ("__len__",),
            ("update", {self.key(): self.value()})])
        outcomes = []
        for mapping in (self.db, self.model):
            try:
                outcomes.append(getattr(mapping, name)(*arguments))
            except KeyError as error:
                outcomes.append(("KeyError", error.args))
        self.same(*outcomes)

    def do_add(self):
        key, value = self.key(), self.value()
        self.same(self.db.add(key, value), key not in self.model)
        self.model.setdefault(key, value)

    def do_add_many(self):
        pairs = [(key, self.value()) for key in self.keys()]
        expected = []
        for key, value in pairs:
            expected.append(key not in self.model)
            self.model.setdefault(key, value)
        self.same(self.db.add_many((key for key, _ in pairs), [v for _, v in pairs]), expected)

    def do_look_up_many(self):
        keys = self.keys()
        self.same(self.db.has_many(map(self.disguised, keys)), [key in self.model for key in keys])
        self.same(self.db.get_many(keys), [self.model.get(key) for key in keys])

    def do_batch(self):
        guard, expected = self.key(), self.chance.choice([None, b""])
        after = dict(self.model)
        try:
            with self.db.batch() as batch:
                for key in self.keys():
                    if self.chance.random() < 0.5:
                        after[key] = self.value()
                        batch.put(key, after[key])
                    else:
                        after.pop(key, None)
                        batch.delete(key)
                batch.expect(guard, expected)
        except siftkv.ConflictError:
            self.test.assertNotEqual(self.model.get(guard), expected)
        else:
            self.same(self.model.get(guard), expected)
            self.model = after

    def do_scan(self):
        bounds = self.range()
        expected = within(self.model, **bounds)
        self.same(list(self.db.scan(**bounds)), expected)
        self.same(list(self.db.scan(**bounds, reverse=True)), expected[::-1])
        self.same(self.db.count(**bounds), len(expected))
        prefix = self.key()
        self.same(self.db.has_prefix(prefix), bool(within(self.model, prefix)))

    def do_something_rare(self):
        self.chance.choice([self.delete_range, self.load, self.reopen, self.keep_moment,
                            self.db.flush, self.db.compact, self.compare_all, self.pop_item])()

    def delete_range(self):
        bounds = self.range()
        if bounds and all(bounds.values()) and \
                bounds.get("start", b"") <= bounds.get("stop", b"\xff" * 9):
            self.db.delete_range(**bounds)
            for key, _ in within(self.model, **bounds):
                del self.model[key]
        else:
            self.test.assertRaises(siftkv.InvalidError, self.db.delete_range, **bounds)

    def load(self):
        pairs, replace = [(key, self.value()) for key in self.keys()], self.chance.random() < 0.3
        self.same(self.db.load(iter(pairs), replace=replace), len(dict(pairs)))
        self.model = ({} if replace else self.model) | dict(pairs)

    def pop_item(self):
        if self.model:
            lowest = min(self.model)
            self.same(self.db.popitem(), (lowest, self.model.pop(lowest)))

    def keep_moment(self):
        self.moments.append((self.db.snapshot(), self.db.scan(), within(self.model)))

    def compare_all(self):
        pairs = within(self.model)
        self.same(list(self.db.items()), pairs)
        self.same(list(zip(self.db.keys(), self.db.values())), pairs)
        self.same(list(reversed(self.db)), sorted(self.model, reverse=True))
        self.same((self.db, bool(self.db)), (self.model, bool(self.model)))

    def reopen(self):
        while self.moments:
            snapshot, scan, pairs = self.moments.pop()
            self.same((list(snapshot.items()), list(scan)), (pairs, pairs))
        self.db.close()
        self.db = self.open()


class ModelTest(StoreTest):
    def test_a_store_answers_as_a_dict(self):
        steps = [name for name in vars(Trial) if name.startswith("do_")]
        setups = [{}, {"filtering": "fuse", "prefix_size": 2},
                  {"compression": "lz4", "access": "mmap", "cache_bytes": 0}]
        for seed, options in enumerate(setups):
            with self.subTest(seed=seed):
                trial = Trial(self, seed, options)
                for name in trial.chance.choices(steps, k=800):
                    getattr(trial, name)()
                trial.reopen()
                trial.compare_all()
                trial.db.verify()
