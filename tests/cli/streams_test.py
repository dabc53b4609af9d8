"""The program as a real process: on a terminal, and with outputs that fail."""

import json
import os
import pty
import resource
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path

PROGRAM = os.environ["OVERLAPSIM"]


def on_a_terminal(arguments, **variables):
    """What standard output and standard error show, when both are one terminal."""
    reader, terminal = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    with subprocess.Popen([PROGRAM, *arguments], stdout=terminal, stderr=terminal,
                          env={**environment, "TERM": "xterm", **variables}):
        os.close(terminal)
        shown = b""
        try:
            while block := os.read(reader, 1 << 16):
                shown += block
        except OSError:  # Linux ends a terminal's output this way.
            pass
    os.close(reader)
    return shown.decode()


class Streams(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def test_colour_needs_a_terminal_that_wants_it(self):
        self.assertIn("\x1b[1mDecode step", on_a_terminal(["decode"]))
        self.assertIn("\x1b[1mDecode step", on_a_terminal(["decode"], NO_COLOR=""))
        self.assertNotIn("\x1b", on_a_terminal(["decode"], NO_COLOR="1"))
        self.assertNotIn("\x1b", on_a_terminal(["decode"], TERM="dumb"))
        self.assertNotIn("\x1b", on_a_terminal(["decode", "--json"]))
        self.assertNotIn(b"\x1b", subprocess.check_output([PROGRAM, "decode"]))

    def test_slow_traces_show_their_progress_and_erase_it(self):
        def trace(rank):
            kernel = {"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "ts": 0, "dur": 5,
                      "args": {"device": 0, "stream": 7}}
            return json.dumps({"distributedInfo": {"rank": rank}, "traceEvents": [kernel]})

        # The first file is a pipe that delivers after a pause, so that the second is read when a line is due.
        first, second = self.folder / "first.json", self.folder / "second.json"
        os.mkfifo(first)
        second.write_text(trace(1))

        def deliver():
            with first.open("w") as pipe:
                threading.Event().wait(0.3)
                pipe.write(trace(0))

        threading.Thread(target=deliver, daemon=True).start()
        self.assertRegex(on_a_terminal(["replay", first, second], NO_COLOR="1"),
                         r"\] 100% of second.json\r\x1b\[KReplayed")

    def test_a_full_disk_leaves_the_earlier_file_and_no_other(self):
        def limit_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        for flag, name in [("--html", "a.html"), ("--trace", "a.json"), ("--trace", "a.json.gz")]:
            with self.subTest(name):
                path = self.folder / name
                path.write_text("earlier")
                done = subprocess.run([PROGRAM, "decode", flag, path], preexec_fn=limit_files, capture_output=True,
                                      text=True)
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertIn(f"{name}: cannot write it", done.stderr)
                self.assertEqual([each.read_text() for each in self.folder.iterdir()], ["earlier"])
                path.unlink()

    def test_output_that_nothing_takes_is_an_error(self):
        reader, closed = os.pipe()
        os.close(reader)
        with open("/dev/full", "w") as full, open(closed, "w") as pipe:
            for arguments in [["decode"], ["list", "--json"], ["--help"], ["sweep", "decode", "--tp", "4,8", "--json"]]:
                for output in (full, pipe):
                    with self.subTest((arguments, output.name)):
                        done = subprocess.run([PROGRAM, *arguments], stdout=output, stderr=subprocess.PIPE, text=True)
                        self.assertEqual(done.returncode, 2)
                        self.assertIn("standard output: cannot write", done.stderr)
