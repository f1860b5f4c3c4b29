"""A pick has the right frequencies, and changes one count and nothing else."""

import gzip
import json
import os
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from scipy import stats

import priorly
from priorly.analyses.pick.choosing import choose
from priorly.cli import commands

CERTAIN = 10**14
"""A count that leaves its participant no real chance."""


@pytest.fixture
def roster(tmp_path):
    def saved(content):
        (path := tmp_path / "roster.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return saved


def test_frequencies():
    seen = Counter(choose({"a": 1, "b": 2, "c": 3, "d": 6}, seed) for seed in range(12_000))
    assert stats.chisquare([seen[name] for name in "abcd"], [6000, 3000, 2000, 1000]).pvalue > 0.001


def test_only_a_seed_repeats_a_pick(roster):
    names = "\n".join(f"Seat {number}" for number in range(200))
    assert len({priorly.pick(roster(names), seed=3).chosen for _ in range(6)}) == 1
    assert len({priorly.pick(roster(names)).chosen for _ in range(6)}) > 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize(("separator", "ending"), [(",", "\n"), (";", "\r\n"), ("\t", "\r")])
def test_all_else_stays_as_it_was_saved(roster, encoding, separator, ending):
    def content(count):
        text = (
            f'Spring term\n\nid|Name|Count|note\n007|"Café, 1"| "{count}" |"two\nlines"\n# away\n\n008|B|{CERTAIN}|1.50'
        )
        bom = "\ufeff" * (encoding == "utf-16-be")
        return (bom + text.replace("|", separator).replace("\n", ending)).encode(encoding)

    path = roster(content("09"))
    assert priorly.pick(path).chosen == "Café, 1"
    assert path.read_bytes() == content("10")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Seat 1", "name,count\nSeat 1,2"),
        ("Student 1\r\nStudent 2\r\n", "name,count\r\nStudent 1,{}\r\nStudent 2,{}\r\n"),
        ("# Term 2\n007\n008\n", "# Term 2\nname,count\n007,{}\n008,{}\n"),
        ("Name\nSeat 1\nSeat 2\n", "Name,count\nSeat 1,{}\nSeat 2,{}\n"),
        ("name;room\nA;1\r\nB;\n", "name;room;count\nA;1;{}\r\nB;;{}\n"),
        (f"name,count\nA,{CERTAIN}\nSeat 2", f"name,count\nA,{CERTAIN}\nSeat 2,2"),
        ("name,count\nA,1E+01\n", "name,count\nA,11\n"),
        ("```\nname,count\nA,1\n```\n", "```\nname,count\nA,2\n```\n"),
        ("```text\nA\n```\n", "```text\nname,count\nA,2\n```\n"),
        ("who,count\nA,\n", "who,count\nA,2\n"),
        ("name,count\nA,3.0\n", "name,count\nA,4.0\n"),
        ("name  count\nA     9\n", "name  count\nA     10\n"),
    ],
)
def test_counts_start_at_one_and_persist(roster, before, after):
    counts = priorly.pick(path := roster(before)).counts
    assert path.read_bytes().decode() == after.format(*counts.values())
    assert priorly.pick(path, show=True).counts == counts


def test_show_writes_nothing_and_names_stay_text(roster):
    path = roster(content := "first,last,turns\nA,\x1b[2J,1\nA,y,3\n")
    arguments = ["pick", str(path), "--show", "--name", "first", "--name", "LAST", "--count", "turns"]
    record = json.loads(CliRunner().invoke(commands.priorly, [*arguments, "--json"]).output)
    assert (record["chosen"], record["chances"]) == (None, pytest.approx({"A \x1b[2J": 0.75, "A y": 0.25}))
    assert r"A \x1b[2J" in CliRunner().invoke(commands.priorly, arguments).output
    assert path.read_text() == content


def test_links_and_permissions_are_kept(roster, tmp_path):
    (path := roster("name,count\nA,1\n")).chmod(0o640)
    (link := tmp_path / "link.csv").symlink_to(path)
    priorly.pick(link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, path.read_text()) == (True, 0o640, "name,count\nA,2\n")


def test_a_failed_write_leaves_the_roster(roster, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path = roster("A\nB\n")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(priorly.DataError, match="No space"):
        priorly.pick(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "A\nB\n")


def test_picks_at_once_lose_no_count(roster):
    path = roster("A\nB\nC\n")
    with ThreadPoolExecutor(8) as pool:
        chosen = Counter(pool.map(lambda _: priorly.pick(path).chosen, range(40)))
    assert priorly.pick(path, show=True).counts == {name: 1 + chosen[name] for name in "ABC"}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("name,count\nA,0\n", "Line 2 of the roster, `A,0`, has the count 0"),
        ("name,count\nA,1.5\n", "has the count 1.5"),
        ("name;count\nA;1.000\n", "has the count 1.000"),
        ("name,count\nA,1\n,2\n", "has no name"),
        ("Seat 1\nSeat 2\nseat  1\n", "repeats the name on line 1"),
        ("first,last\nA,B\n", "--name"),
        ("name,count,counts\nA,1,2\n", "--count"),
        ("name,count\nA,1\nB,2\nTotal,3\n", "totals"),
        ("Spring term\n\nA\nB\n", "could be a title"),
        ("name,count\nA,1\n\nSaved on Monday\n", "has 1 cell"),
        ("name,count\n", "no rows"),
        ("", "empty"),
        ('[{"name": "A"}]', "without loss"),
        (b"PK\x03\x04sheet", "without loss"),
        (gzip.compress(b"A\nB\n", mtime=0), "without loss"),
    ],
)
def test_refusals_leave_the_roster(roster, content, words):
    before = (path := roster(content)).read_bytes()
    with pytest.raises(priorly.DataError, match=re.escape(words)):
        priorly.pick(path)
    assert path.read_bytes() == before
