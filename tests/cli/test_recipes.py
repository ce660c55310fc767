"""The scripts at the top of docs/cli.md, as they stand there."""

import gzip
import hashlib
import os
import pathlib
import re

from harness import SOURCE, CommandTest, as_lines


class Recipes(CommandTest):
    def start_recipe(self, heading, **variables):
        manual = (SOURCE / "docs/cli.md").read_text("utf-8")
        script = re.search(rf"### {heading}\n.*?```bash\n(.*?)```", manual, re.S).group(1)
        return self.start_script(script, **variables)

    def run_script(self, heading, status=0, **variables):
        return self.finish(self.start_recipe(heading, **variables), status)

    def start_with_stand_in(self, program, body, heading, **variables):
        """Returns once the recipe has run `body` for `program`, and holds it there until the file
        that is returned with it is closed."""
        os.mkfifo("gate")
        stand_in = {f"BASH_FUNC_{program}%%": f"() {{ {body}; cat gate; }}"}
        process = self.start_recipe(heading, **stand_in, **variables)
        return process, self.enterContext(open("gate", "wb"))

    def test_a_nightly_blocklist(self):
        def night(download, status=0):
            pathlib.Path("served").write_bytes(download)
            return self.run_script("A nightly blocklist", status,
                                   list_url=pathlib.Path("served").resolve().as_uri())

        rows = [b"time,name", b"1,WWW.Ads.example.", b"2,good.example", b"3,track.example"]
        pathlib.Path("queries.csv").write_bytes(as_lines(rows))
        self.assertEqual(night(b"0.0.0.0 ads.example\n"), as_lines(rows[:2]))
        packed = gzip.compress(b"# new\n||track.example^\n")
        for failed in packed[:-4], b"<html>\nmoved.example\n", b"":
            night(failed, status=2)
            self.assertEqual(list(self.contents("blocked.db")), [b"ads.example"])
        self.assertEqual(night(packed), as_lines([rows[0], rows[3]]))
        self.assertEqual(night(b"0.0.0.0 other.example\n"), as_lines(rows[:1]))

    def test_overlapping_nights_each_load_their_own_download(self):
        lists = {"first": [b"a%d.example" % i for i in range(100)], "second": [b"b.example"]}
        for name, keys in lists.items():
            pathlib.Path(name).write_bytes(as_lines(keys))
        pathlib.Path("queries.csv").write_bytes(b"name\n")
        url = pathlib.Path.cwd().as_uri()
        first, gate = self.start_with_stand_in("curl", 'command curl "$@"', "A nightly blocklist",
                                               list_url=url + "/first")
        self.run_script("A nightly blocklist", list_url=url + "/second")
        gate.close()
        self.finish(first)
        self.assertEqual(set(self.contents("blocked.db")), set(lists["first"]))
        self.assertEqual(set(os.listdir()), {*lists, "queries.csv", "gate", "blocked.db"})

    def test_overlapping_runs_remember_only_the_work_that_was_done(self):
        heading, fetch = "Work that is done at least once", 'cat "${@: -1}" >> fetched'
        pathlib.Path("urls.txt").write_bytes(b"a\n")
        first, gate = self.start_with_stand_in("wget", fetch, heading)
        pathlib.Path("urls.txt").write_bytes(b"a\nb\n")
        self.run_script(heading, status=4, **{"BASH_FUNC_wget%%": "() { return 4; }"})
        gate.close()
        self.finish(first)
        self.assertEqual(list(self.contents("seen.db")), [b"a"])
        for _ in range(2):
            self.run_script(heading, **{"BASH_FUNC_wget%%": f"() {{ {fetch}; }}"})
        self.assertEqual(pathlib.Path("fetched").read_bytes(), b"a\nb\n")

    def test_an_event_log_without_repeats(self):
        events = [b'{"event": {"id": %d}, "try": %d}' % (i % 3, i) for i in range(5)]
        for part in events[:2], events[2:], events:
            pathlib.Path("events.jsonl.gz").write_bytes(gzip.compress(as_lines(part)))
            for run in [self.start_recipe("An event log without repeats") for _ in range(3)]:
                self.finish(run)
        self.assertEqual(pathlib.Path("unique.jsonl").read_bytes(), as_lines(events[:3]))
        self.siftkv("dump", "seen.db")
        self.assertRegex(self.said, "expiry.* 3 keys")

    def test_a_password_range_query(self):
        digest = hashlib.sha1(b"hunter2").hexdigest().upper()
        other = hashlib.sha1(b"letmein").hexdigest().upper()
        near = [f"{int(digest[:5], 16) + step:05X}{'0' * 35}:1" for step in (-1, 0, 1)]
        pathlib.Path("pwned.txt").write_text("\r\n".join([*near, f"{digest}:17", f"{other}:4"]))
        answers = {"hunter2": f"{digest[5:]}:17\n", "letmein": f"{other[5:]}:4\n", "unbroken": ""}
        runs = [(self.start_recipe("A password range query", password=password), answer)
                for password, answer in 2 * list(answers.items())]
        for run, answer in runs:
            self.assertEqual(self.finish(run, status=0 if answer else 1).decode(), answer)
        self.assertEqual(set(os.listdir()), {"pwned.txt", "pwned.db"})
