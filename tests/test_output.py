"""Files are written whole or not at all, and locks exclude."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import priorly
from priorly.output import locked, replace_all, replacement, write_file

MODEL = "p ~ Beta(1, 1); x ~ Binomial(20, p); x = 7"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", lambda path: priorly.fit(MODEL).write_draws(path)),
        ("a.svg", lambda path: priorly.fit(MODEL).plot(path=path)),
        ("a.html", lambda path: priorly.fit(MODEL).report(path)),
        ("model.stan", lambda path: priorly.export(MODEL, to="stan").write(path.parent, overwrite=True)),
    ],
)
def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch, name, write):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / name).write_bytes(b"chain,draw,old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(priorly.PriorlyError, match="No space left"):
        write(tmp_path / name)
    assert contents(tmp_path) == {name: b"chain,draw,old"}


def test_an_interrupt_leaves_nothing(tmp_path):
    def blocks():
        yield b"half"
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_file("plot", tmp_path / "a", blocks())
    assert contents(tmp_path) == {}


def test_files_that_go_together_are_put_back_if_the_last_is_held_open(tmp_path, monkeypatch):
    def replace(draft, target):
        if target.name == "c":
            raise PermissionError(13, "The file is open in another program")
        os.replace(draft, target)

    (tmp_path / "a").write_bytes(b"old")
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(PermissionError):
        replace_all({tmp_path / name: b"new" for name in "abc"})
    assert contents(tmp_path) == {"a": b"old"}
    replace_all({tmp_path / name: b"new" for name in "ab"})
    assert contents(tmp_path) == {"a": b"new", "b": b"new"}


@posix
def test_links_and_permissions_are_kept(tmp_path):
    (path := tmp_path / "a").touch(0o640)
    (link := tmp_path / "link").symlink_to(path)
    write_file("plot", link, b"new")
    assert (link.is_symlink(), path.stat().st_mode & 0o777, path.read_bytes()) == (True, 0o640, b"new")


@posix
def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        write_file("plot", pipe, b"new")
        assert (received.result(), pipe.is_fifo()) == (b"new", True)


@posix
def test_a_redirected_standard_output_gets_the_draws_and_then_the_answer(tmp_path):
    with (tmp_path / "out").open("w") as out:
        subprocess.run(
            [sys.executable, "-m", "priorly", "fit", MODEL, "--draws", "/dev/stdout"], stdout=out, check=True
        )
    lines = (tmp_path / "out").read_text().splitlines()
    assert (lines[0], lines[4000][:7]) == ("chain,draw,p", "4,1000,")
    assert "Beta(" in "".join(lines[4001:])


def add_ones(path, times):
    for _ in range(times):
        with locked(path), locked(path), replacement(path, b"%d" % (int(Path(path).read_bytes()) + 1)):
            pass


def test_changes_at_once_all_count_and_leave_no_litter(tmp_path):
    (path := tmp_path / "count").write_bytes(b"0")
    code = "import runpy, sys; runpy.run_path(sys.argv[1])['add_ones'](sys.argv[2], 100)"
    processes = [subprocess.Popen([sys.executable, "-c", code, __file__, path]) for _ in range(3)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_ones, [path] * 4, [100] * 4))
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert contents(tmp_path) == {"count": b"700"}


def test_a_lock_makes_no_directory(tmp_path):
    with pytest.raises(FileNotFoundError), locked(tmp_path / "missing" / "a"):
        pass
    assert contents(tmp_path) == {}
