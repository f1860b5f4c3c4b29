"""Progress on a terminal, and Ctrl-C."""

import os
import signal
import subprocess
import sys

import pytest

pty = pytest.importorskip("pty")
MODEL = "r ~ Gamma(1, 1); k ~ Poisson(r)"


def start(tmp_path, stderr):
    """The command, kept busy by a table that is slow to arrive."""
    return subprocess.Popen(
        [sys.executable, "-m", "priorly", "fit", MODEL, "-"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        env={**os.environ, "TMPDIR": str(tmp_path)},
    )


def read(terminal, until=None):
    shown = b""
    try:
        while not (until and until in shown) and (more := os.read(terminal, 1000)):
            shown += more
    except OSError:
        pass  # Linux's way of saying that the other end has closed.
    return shown.decode()


@pytest.fixture
def on_a_terminal(tmp_path):
    terminal, other_end = pty.openpty()
    with start(tmp_path, other_end) as process:
        os.close(other_end)
        process.stdin.write(b"k\n3\n")
        process.stdin.flush()
        assert read(terminal, b"reading").startswith("\rpriorly: ")
        yield process, terminal
    os.close(terminal)


def test_progress_is_wiped_before_the_answer(on_a_terminal):
    process, terminal = on_a_terminal
    assert b"Gamma(shape=4, rate=2)" in process.communicate()[0]
    assert read(terminal).endswith("   \r")


def test_ctrl_c_ends_it_cleanly(on_a_terminal, tmp_path):
    process, terminal = on_a_terminal
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert read(terminal).endswith("   \rpriorly: interrupted\r\n")
    assert (process.stdout.read(), list(tmp_path.iterdir())) == (b"", [])


def test_a_command_that_is_terminated_leaves_no_copy_of_the_table(on_a_terminal, tmp_path):
    process, _ = on_a_terminal
    assert list(tmp_path.iterdir())
    process.terminate()
    assert (process.wait(), list(tmp_path.iterdir())) == (143, [])
