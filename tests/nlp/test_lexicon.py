from hypothesis import given
from hypothesis import strategies as st

from nlp.lexicon import Lexicon, hash_words

word_strategy = st.text("abé", max_size=3)


@given(st.lists(word_strategy, unique=True), st.lists(word_strategy))
def test_lexicon_lookup_matches_list_index(entries, queries):
    indices = Lexicon(hash_words(entries)).find_indices(hash_words(queries))
    assert indices.tolist() == [entries.index(word) if word in entries else -1 for word in queries]
