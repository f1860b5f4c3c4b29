"""A damaged file of any kind is read or refused."""

from collections import Counter

from notation.capped import outcomes
from tables.random_files import KINDS, random_file


def test_no_damaged_file_crashes_its_reader(tmp_path):
    seen = Counter()
    for case, outcome in outcomes(random_file(seed, tmp_path) for seed in range(8 * len(KINDS))):
        assert outcome.kind in ("answered", "refused"), f"{case}\n{outcome.detail}"
        seen[outcome.kind] += 1
    assert min(seen["answered"], seen["refused"]) >= 10
