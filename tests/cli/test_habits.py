"""The habits of a good Unix tool."""

import os
import pty
import re
import resource
import signal
import subprocess

from harness import PIPE, SIFTKV, SOURCE, CommandTest, as_lines, numbered

TERMINAL = {**os.environ, "TERM": "xterm", "NO_COLOR": ""}
MANY = as_lines(numbered(30000))  # several times what a pipe holds


class Help(CommandTest):
    def test_help_manual_and_docs_cover_every_command_and_option(self):
        overview = self.siftkv("--help").decode()
        names = re.findall(r"^  ((?:filter )?[a-z-]+) +[A-Z]", overview, re.M)
        self.assertEqual(set(names), {
            *"load dump put get delete has dedup scan count explain stats verify repair compact "
             "backup import-lmdb export-lmdb".split(),
            *(f"filter {word}" for word in ("size", "build", "query", "info"))})
        shown = subprocess.run(["man", "--warnings", "-l", os.environ["SIFTKV_MANUAL"]], text=True,
                               capture_output=True, env={**os.environ, "LC_ALL": "C.UTF-8"})
        self.assertEqual(shown.stderr, "")
        docs = (SOURCE / "docs/cli.md").read_text()
        for name in names:
            text = self.siftkv(*name.split(), "--help").decode()
            self.assertIn(f"siftkv {name}", text.split("\nExamples:\n")[1])
            self.assertIn(f"`{name} ", docs)
            self.assertIn(f"siftkv {name} ", shown.stdout)
            for option in re.findall(r"^  (--[a-z-]+)", text, re.M):
                self.assertIn(option, shown.stdout)
                self.assertRegex(docs, option + r"(?![a-z-])")
        self.assertEqual(self.siftkv("help", "scan"), self.siftkv("scan", "-h"))
        self.assertNotIn(b"load", self.siftkv("filter", "--help"))

    def test_version(self):
        header = (SOURCE / "engine/include/siftkv/siftkv.h").read_text()
        version = re.search(r'SIFTKV_VERSION "(.*)"', header).group(1)
        self.assertEqual(self.siftkv("--version").decode().split()[:2], ["siftkv", version])

    def test_mistakes_get_a_suggestion_or_a_cause(self):
        self.fill({})
        for words, pattern in [
            ("", "command is needed"), ("laod db", "did you mean 'load'"),
            ("del db", "did you mean 'delete'"), ("fitler size", "did you mean 'filter'"),
            ("filter biuld", "did you mean 'filter build'"), ("xyzzy", "see 'siftkv --help'"),
            ("has db --absnet", "did you mean --absent"), ("get db -5", "put -- before it"),
            ("get db", "needs KEY"), ("get db a b", "'b' is one argument too many"),
            ("scan db --limit", "needs a value"), ("scan db --limit -1", "whole number"),
            ("scan db --reverse=no", "takes no value"), ("dump db --format csv", "mdb or ldb"),
            ("compact db --bits-per-key 65", "1 to 64"),
            ("compact db --bits-per-key nan", "number"),
        ]:
            self.assertEqual(self.fails(pattern, *words.split()), b"")

    def test_of_a_repeated_option_the_last_counts_with_a_warning(self):
        self.fill({b"a": b"", b"b": b""})
        self.assertEqual(self.siftkv("count", "db", "--from", "a", "--from=b"), b"1\n")
        self.assertRegex(self.said, "warning: --from is given as 'a' and as 'b'.* last counts$")
        self.siftkv("count", "db", "--hex", "--from", "61", "--from=61", "--hex")
        self.assertEqual(self.said, "")

    def test_bash_completion(self):
        for line, expected in [("de", "delete dedup"), ("fi", "filter"), ("filter q", "query"),
                               ("has db --a", "--absent"), ("dump db --format ", "mdb ldb"),
                               ("load db --format = c", "csv"), ("filter build --ra", "--rate"),
                               ("cou", "count"), ("compact db --filter ", "bloom fuse"),
                               ("has db --format j", "jsonl"), ("put db --t", "--ttl"),
                               ("dedup db --sh", "--shared"), ("dedup db --o", "--output"),
                               ("load db --bad-records ", "refuse skip"), ("repair db --s", ""),
                               ("get ", ""), ("get db -- --", "")]:
            script = ('source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
                      '_siftkv "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}";'
                      'echo "${COMPREPLY[*]}"')
            offered = subprocess.check_output(
                ["bash", "-c", script, SOURCE / "engine/tools/cli/completion.bash", SIFTKV,
                 *line.split(" ")])
            self.assertEqual(offered.decode().strip(), expected, line)


class Streams(CommandTest):
    def test_a_full_disk_under_the_output_is_a_failure(self):
        self.siftkv("load", "db", stdin=MANY)
        with open("/dev/full", "wb") as full:
            for words in ("dump db", "scan db", "get db key0000001", "has db", "stats db",
                          "explain db a", "dedup db", "--help"):
                self.fails("standard output: No space left", *words.split(), stdout=full,
                           stdin=b"key0000001\nunwritten\n")
        self.siftkv("get", "db", "unwritten", status=1)

    def test_a_full_disk_under_the_store_changes_nothing(self):
        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

        self.fill({b"kept": b""})
        for store in "db", "new":
            self.fails("too large.*'siftkv delete'", "load", store, stdin=MANY,
                       preexec_fn=limit_file_size)
        self.assertEqual((os.listdir(), self.contents()), (["db"], {b"kept": b""}))

    def test_a_closed_pipe_is_quiet(self):
        self.siftkv("load", "db", stdin=MANY)
        reading, writing = os.pipe()
        os.close(reading)
        self.addCleanup(os.close, writing)
        for words in "scan db", "dump db", "has db", "dedup db":
            self.siftkv(*words.split(), stdin=b"key0000001\nunread\n", stdout=writing,
                        status=-signal.SIGPIPE)
            self.assertEqual(self.said, "")
        # Python ignores SIGPIPE, as some service managers do, and here it passes that on.
        self.siftkv("scan", "db", stdout=writing, restore_signals=False, status=2)
        self.assertEqual(self.said, "")
        self.siftkv("get", "db", "unread", status=1)

    def test_closed_streams_never_become_the_stores_files(self):
        self.fill({b"a": b""})
        self.fails("standard output", "dedup", "db", stdin=b"b\n", preexec_fn=lambda: os.close(1))
        self.fails("standard input", "load", "db", preexec_fn=lambda: os.close(0))
        self.siftkv("verify", "db")

    def test_output_may_not_feed_the_input(self):
        self.fill({b"a": b""})
        with open("list", "ab", buffering=0) as output:
            output.write(b"b\n")
            self.fails("list is the output too", "dedup", "db", "list", stdout=output)

    def test_answers_do_not_wait_for_more_input(self):
        self.fill({b"a": b""})
        for command, answer in ("has", b"a\n"), ("dedup", b"b\n"):
            process = self.start(command, "db")
            self.ask(process, b"a\nb\nhalf a li", answer)
            process.stdin.close()
            self.assertEqual(process.wait(), 0)

    def test_a_stopped_load_leaves_things_as_they_were(self):
        self.fill({b"kept": b""})
        for store, stop in ("db", signal.SIGINT), ("new", signal.SIGINT), ("new", signal.SIGTERM):
            process = self.start_interruptible("load", store, "--replace", bufsize=-1)
            process.stdin.write(MANY)
            process.stdin.flush()
            process.send_signal(stop)
            self.assertEqual(process.communicate(), (b"", b""))  # its input ends too, as in a shell
            self.assertEqual(process.returncode, -stop)
        self.assertEqual((os.listdir(), self.contents()), (["db"], {b"kept": b""}))


class Terminal(CommandTest):
    def setUp(self):
        super().setUp()
        self.screen, self.terminal = pty.openpty()
        self.addCleanup(os.close, self.screen)
        self.addCleanup(os.close, self.terminal)

    def test_color_only_on_a_terminal_and_without_no_color(self):
        self.fill({b"a": b""})
        self.assertNotIn(b"\033", self.siftkv("stats", "db", env=TERMINAL))
        for changes, colored in ({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False):
            self.siftkv("explain", "db", "a", stdout=self.terminal, env={**TERMINAL, **changes})
            self.assertEqual(b"\033[" in self.read_until(self.screen, b"the store\r\n"), colored)

    def test_progress_only_on_a_terminal_and_erased_at_the_end(self):
        piped = self.start("load", "piped", stderr=PIPE, env=TERMINAL)
        watched = self.start("load", "watched", stderr=self.terminal, env=TERMINAL)
        watched.stdin.write(b"a\n")
        self.read_until(self.screen, b"\rReading 2 B in ")
        watched.stdin.close()
        self.assertIn(b"\r\033[Ksiftkv: 1 line read", self.read_until(self.screen, b"\n"))
        self.assertRegex(piped.communicate(b"a\n")[1], rb"^siftkv: 1 line read[^\r]*$")
