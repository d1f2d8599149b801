"""The marks of a wording, files of several entries, and what `kb lint` says of examples."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecgen.kb.schema import Symptom
from ecgen.kb.symptoms import fill_in, find_error, list_whole_words, split_words
from tests.helpers import BARE, write


@pytest.mark.parametrize(
    ("wording", "text", "names"),
    [
        ("no seat for {user}", "Error: NO  SEAT for ann.", {"user": "ann"}),
        ("no seat", "piano seats", None),
        ("seat {name}", "seat $(id)", None),
        ("seat: {why*}", "seat: all $(taken)", {"why": "all $(taken)"}),
        ("'{why*}' is", "`a b' is 'c' is", {"why": "a b"}),
        ("{file}: gone", "/a/b.c: gone", {"file": "b.c"}),
        ("^seat ... gone$", "seat 7 is gone", {}),
        ("^seat ... gone$", "seat 7 is gone now", None),
        ("seat ... gone", "seat 7\nis gone", None),
        ("a (b) [c]*", "a (b) [c]*", {}),
        ("no {software} here", "no My_Kit here", {"software": "My_Kit"}),
        ("no {software}", "no my-kitchen", None),
    ],
)
def test_the_marks(wording, text, names):
    sighting = find_error(Symptom(wording=wording), text, text, "my-kit")
    assert (sighting and sighting.names) == names


def test_near_has_the_names_of_the_wording_and_adds_its_own():
    symptom = Symptom(wording="no {name}", near=["{name} is in {place}"])
    assert find_error(symptom, "no a.b", "x is in y\na.b is in z").names == {"name": "a.b", "place": "z"}
    assert find_error(symptom, "no a.b", "axb is in y") is None


def test_braces_that_name_nothing_stay():
    assert fill_in("{a} and {b} in ${HOME}", {"a": "{b}"}) == "{b} and {b} in ${HOME}"


@given(st.lists(st.sampled_from(["ab", "cd", " ", "...", "'", "-", "{x}", "^", "$"]), min_size=1), st.text("abcd '-"))
def test_a_line_that_matches_has_the_words_by_which_the_wording_is_filed(pieces, text):
    wording = "".join(pieces).replace("{x}", "{y}", 1).replace("{x}", "")
    text += wording.replace("...", "ab").replace("{y}", "cd").strip("^$")
    if wording and find_error(Symptom(wording=wording), text, text):
        assert set(list_whole_words(wording)) <= set(split_words(text))


GOOD = '[[entries]]\nid = "a"\nreason = "A"\n[[entries.symptoms]]\nwording = "a b"\nexample = "a b"\n'


@pytest.mark.parametrize(
    ("symptom", "code", "line", "message"),
    [
        ('wording = "no {x}"', "kb-example", 12, "needs an example"),
        ('wording = "no {x}"\nexample = "yes"', "kb-example", 13, "does not match"),
        ('wording = "no {y}"\nexample = "no moon"', "kb-example", 13, "has {x}"),
        ('wording = "no {x}"\nnear = "sun"\nexample = "no moon"', "kb-example", 14, "does not match"),
        ('wording = "{x} {x}"', "kb-format", 11, "only once"),
        ('wordings = "a"', "kb-format", 12, "entries[1].symptoms[0].wordings: unknown key"),
    ],
)
def test_lint_names_the_entry_at_fault(ecgen, symptom, code, line, message):
    write(
        "site/a.toml", f'schema = 1\n{GOOD}[[entries]]\nid = "b"\nreason = "{{x}}"\n[[entries.symptoms]]\n{symptom}\n'
    )
    (finding,) = ecgen.json("kb", "lint", "--knowledge", "site", *BARE, status=1)["findings"]
    assert (finding["code"], finding["line"]) == (code, line)
    assert message in finding["message"]
