"""Ids of which a log gives only a part."""

import pytest

from ecgen.logs import model


def parse(spelling):
    return model.TestId(*(part or None for part in spelling.split(":")))


@pytest.mark.parametrize(
    ("one", "other", "merged"),
    [
        ("s::t", ":C:t", "s:C:t"),
        ("s::", "s::", "s::"),
        ("s:C:t", "s:D:t", None),
        ("s::", "s::t", None),
        ("s::", "r::", None),
    ],
)
def test_matching_and_merging(one, other, merged):
    assert parse(one).matches(parse(other)) == parse(other).matches(parse(one)) == bool(merged)
    assert not merged or parse(one).merge(parse(other)) == parse(merged)


def test_a_partial_id_joins_the_first_full_one_that_it_matches():
    fullest = model.fullest_ids(map(parse, ["::t", "s:C:t", "r:D:t", ":D:t", "::u"]))
    expected = {"::t": "s:C:t", "s:C:t": "s:C:t", "r:D:t": "r:D:t", ":D:t": "r:D:t", "::u": "::u"}
    assert fullest == {parse(test): parse(full) for test, full in expected.items()}
