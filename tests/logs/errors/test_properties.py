"""What holds for every message and for any text."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from ecgen.logs.errors import explain, first_error, is_telling, signature
from ecgen.logs.errors.readers import MESSAGES, read

WORDINGS = [wording for message in MESSAGES for wording in message.wordings]


def example(wording):
    return re.sub(r"\{\w+\*?\}", "7", wording).replace("...", " ").lstrip("^").rstrip("$")


def test_each_wording_reaches_its_own_reader():
    """One that does not is hidden by another, or is filed under a word that its lines do not have."""
    reached = {
        wording: (message.reader, read(example(wording), message.given))
        for message in MESSAGES
        for wording in message.wordings
    }
    assert [wording for wording, (name, got) in reached.items() if not got or got.explanation.reader != name] == []


def test_readers_have_names_of_their_own():
    assert len({message.reader for message in MESSAGES}) == len(MESSAGES)


def test_free_text_never_goes_into_a_command():
    for message in MESSAGES:
        commands = " ".join(re.findall("`[^`]*`", message.advice))
        for name in re.findall(r"\{(\w+)\*\}", " ".join(message.wordings)):
            assert f"{{{name}}}" not in commands


PIECES = st.one_of(
    st.text(max_size=12),
    st.sampled_from(WORDINGS).map(example),
    st.sampled_from(["ERROR: ", "== FAILED: Installation ended unsuccessfully: ", "\\n", "are not close", "{a}", ":"]),
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.lists(PIECES, max_size=4).map("".join), min_size=1, max_size=6), st.booleans())
def test_any_text_gets_an_answer(lines, has_failed):
    error = first_error(lines, has_failed)
    assert error is None or (0 <= error.index < len(lines) and error.text)
    explanation = explain(lines[0], lines[1:])
    assert explanation is None or (explanation.summary.isprintable() and explanation.advice.isprintable())
    assert "\n" not in signature(lines[0])
    assert signature(lines[0]) or not is_telling(lines[0])
