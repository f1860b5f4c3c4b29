"""Standard streams that are closed, full, or poor in characters."""

import io
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import priorly
from priorly import cli
from priorly.display.layout import table
from priorly.display.plain import plain

MODEL = "λ[g] ~ Gamma(2, 1); k ~ Poisson(λ[g]); k = [1, 5, 2]; g = ['Zürich', '東京', 'B']"
COMMAND = [sys.executable, "-m", "priorly"]
posix = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")


def run(words):
    return subprocess.run(words, capture_output=True, encoding="utf-8", env={**os.environ, "PYTHONIOENCODING": "utf-8"})


def in_encoding(encoding, work):
    """The status, output and errors of some work, on streams that take only this encoding."""
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding, write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as end:
        sys.exit(work())
    return subprocess.CompletedProcess(
        [], end.value.code, *(own.buffer.getvalue().decode(encoding) for own in (out, err))
    )


@pytest.fixture
def command(monkeypatch):
    def run_in(encoding, *words):
        monkeypatch.setattr(sys, "argv", ["priorly", *words])
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        return in_encoding(encoding, cli.run)

    return run_in


def starts(line):
    return [cell.start() for cell in re.finditer(r"(?:^|(?<=  ))[^ ]", line)]


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_signs_are_spelt_out_and_tables_stay_aligned(command, encoding):
    result = command(encoding, "fit", MODEL, "--explain")
    assert (result.returncode, result.stderr) == (0, "")
    assert set(re.findall(r"\\[ux]\w+", result.stdout)) == {r"\u6771", r"\u4eac"}
    assert ("Zürich" in result.stdout, "±" in result.stdout) == (encoding == "cp1252",) * 2
    assert "from 0 to inf" in result.stdout
    (block,) = (block.splitlines() for block in result.stdout.split("\n\n") if "sketch" in block)
    assert len(block) == 4
    assert len({tuple(starts(line)[-6:]) for line in block}) == 1
    assert all(re.search(r"  [_.:=+*#-]{11}$", line) for line in block[1:])


def test_json_loses_nothing_and_a_refusal_points_at_its_place(command):
    assert "λ[東京]" in json.loads(command("ascii", "fit", MODEL, "--json").stdout)["parameters"]
    *_, line, carets = command("cp1252", "fit", "σ, μ ~ Nomral(0, 1)").stderr.splitlines()
    assert line[carets.index("^") :].startswith("Nomral")


def test_python_prints_a_result_too():
    fit = priorly.fit(MODEL)
    assert "lambda[Zürich]" in in_encoding("cp1252", lambda: print(fit, fit.explain())).stdout
    assert "█" in fit.summary()


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.text("aσ±é∞東█", min_size=1), min_size=3, max_size=3), min_size=1, max_size=5))
def test_any_table_stays_aligned(rows):
    lines = plain("\n".join(table(rows)), "ascii").splitlines()
    assert all(line.isascii() and len(starts(line)) == 3 for line in lines)
    assert len({tuple(starts(line)) for line in lines}) == 1


@posix
@pytest.mark.parametrize("words", [["fit", MODEL], ["--help"]])
@pytest.mark.parametrize(("redirection", "cause"), [(">&-", "Bad file descriptor"), (">/dev/full", "No space left")])
def test_an_answer_that_cannot_be_written_is_reported(words, redirection, cause):
    result = run(["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, *words])
    assert result.returncode == 1
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1


@posix
@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
@pytest.mark.parametrize(("model", "status"), [(MODEL, 0), ("x ~", 2)])
def test_the_status_does_not_depend_on_standard_error(redirection, model, status):
    result = run(["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, "fit", model])
    assert (result.returncode, "Posterior" in result.stdout) == (status, not status)


def test_a_reader_that_has_gone_ends_it_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        result = subprocess.run([*COMMAND, "fit", MODEL], stdout=pipe, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (141, b"")
