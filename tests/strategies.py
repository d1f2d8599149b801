"""What the property tests share."""

from hypothesis import strategies as st


@st.composite
def mutated(draw, texts):
    """One of the texts, with some pieces dropped, repeated, moved or replaced."""
    text = draw(st.sampled_from(texts))
    for _ in range(draw(st.integers(1, 4))):
        start, other = (draw(st.integers(0, len(text))) for _ in range(2))
        scraps = st.sampled_from(
            [b"", b"\n", b"\r", b"'", b"(", b"[", b"%", b"\\n", b"@@ -1 +1 @@\n", b"None", b"1", b", "]
        )
        piece = draw(scraps | st.binary(max_size=3) | st.just(text[other : other + 80]))
        text = text[:start] + piece + text[start + draw(st.sampled_from([0, 1, 5, 40])) :]
    return text
