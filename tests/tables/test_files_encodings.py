"""Neither the first character nor a few symbols decide an encoding."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import priorly
from priorly.tables.files import content
from priorly.tables.reading import open_table
from priorly.tables.text import decode

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "marked utf-16-be", "marked utf-32-be"]
every_encoding = pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])


def encoded(text, encoding):
    return ("\ufeff" * encoding.startswith("marked") + text).encode(encoding.removeprefix("marked "))


@every_encoding
def test_any_first_character(encoding):
    for first in bytes([9, 10, *range(32, 127), 128, *range(160, 256)]).decode("cp1252"):
        assert decode(encoded(text := f"{first} town,k\nZürich,3\n", encoding)) == text


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")), st.sampled_from(UNICODE))
def test_any_unicode(text, encoding):
    assert decode(encoded(text, encoding)) == text


@every_encoding
def test_a_table_whose_first_accent_is_in_a_late_block(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(content, "BLOCK", 8)
    for padding in range(8):
        (path := tmp_path / "table").write_bytes(encoded(f"# {'-' * padding}\r\ng\r\nBern\r\n€€€ü\r\n", encoding))
        assert open_table(path, ["g"]).read([], ["g"]).labels["g"].levels == ["Bern", "€€€ü"]


@every_encoding
def test_models_rosters_and_chains(tmp_path, encoding):
    (path := tmp_path / "file").write_bytes(encoded("# A rate\nhöhe ~ Gamma(1, 1); k ~ Poisson(höhe); k = 3", encoding))
    assert priorly.fit(path)["höhe"].mean == pytest.approx(2)
    path.write_bytes(encoded("# Term\nname,count\nZoë,1\n", encoding))
    assert priorly.pick(path).chosen == "Zoë"
    assert path.read_bytes() == encoded("# Term\nname,count\nZoë,2\n", encoding)
    path.write_bytes(encoded("# Run\nhöhe\n" + "".join(f"{k * k % 101}\n" for k in range(400)), encoding))
    assert "höhe" in str(priorly.mcse(path))
