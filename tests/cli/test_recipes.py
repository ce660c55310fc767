"""The scripts at the top of docs/cli.md, as they stand there."""

import gzip
import hashlib
import os
import pathlib
import re
import subprocess

from harness import DEADLINE_SECONDS, SIFTKV, SOURCE, CommandTest, as_lines


class Recipes(CommandTest):
    def run_script(self, heading, status=0, **variables):
        manual = (SOURCE / "docs/cli.md").read_text("utf-8")
        script = re.search(rf"### {heading}\n.*?```bash\n(.*?)```", manual, re.S).group(1)
        path = os.path.dirname(SIFTKV) + os.pathsep + os.environ["PATH"]
        done = subprocess.run(["bash", "-c", script], env={**os.environ, "PATH": path, **variables},
                              capture_output=True, timeout=DEADLINE_SECONDS)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout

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

    def test_an_event_log_without_repeats(self):
        events = [b'{"event": {"id": %d}, "try": %d}' % (i % 3, i) for i in range(5)]
        for part in events[:2], events[2:], events:
            pathlib.Path("events.jsonl.gz").write_bytes(gzip.compress(as_lines(part)))
            self.run_script("An event log without repeats")
        self.assertEqual(pathlib.Path("unique.jsonl").read_bytes(), as_lines(events[:3]))
        self.siftkv("dump", "seen.db")
        self.assertRegex(self.said, "expiry.* 3 keys")

    def test_a_password_range_query(self):
        digest = hashlib.sha1(b"hunter2").hexdigest().upper()
        near = [f"{int(digest[:5], 16) + step:05X}{'0' * 35}:1" for step in (-1, 0, 1)]
        pathlib.Path("pwned.txt").write_text("\r\n".join([*near, f"{digest}:17"]))
        found = self.run_script("A password range query", password="hunter2")
        self.assertEqual(found.decode(), f"{digest[5:]}:17\n")
        self.assertEqual(pathlib.Path("range.txt").read_text().split(),
                         [near[1][5:], f"{digest[5:]}:17"])
        self.run_script("A password range query", status=1, password="unbroken")
