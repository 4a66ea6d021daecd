"""Strategies for batches of searches with any mix of options."""

from hypothesis import strategies as st

from dragoman.model.spec import SearchOptions
from tests.support.decoding import (
    search_for,
    sources_for,
)

any_options = st.builds(
    SearchOptions,
    beam_size=st.sampled_from([1, 1, 2, 4, 5]),
    length_penalty=st.sampled_from([1.0, 0.0, 0.6, 2.0, -0.5]),
    repetition_penalty=st.sampled_from([1.0, 1.0, 1.3, 0.8]),
    no_repeat_ngram_size=st.sampled_from([0, 0, 1, 2, 3]),
    early_stopping=st.sampled_from([False, True, "never"]),
    min_length=st.sampled_from([0, 0, 4, 9]),
)


# Options, max_new_tokens, whether it is streamed, the step at which it joins, and a prefix.
any_batch = st.lists(
    st.tuples(
        any_options,
        st.integers(1, 18),
        st.booleans(),
        st.integers(0, 8),
        st.sampled_from([(), (), (7,), (9, 8, 9)]),
    ),
    min_size=2,
    max_size=6,
)


def searches_from(folder, batch):
    sources = sources_for(folder, len(batch), seed=batch[0][1])
    return [
        search_for(folder, source, *drawn[:3], prefix=drawn[4])
        for source, drawn in zip(sources, batch, strict=True)
    ]
