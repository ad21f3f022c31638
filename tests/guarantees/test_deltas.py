"""History stores differences, so each has to play both ways, whatever the list of facts is like."""

from hypothesis import given, settings
from hypothesis import strategies as st

from memcli._core import codec
from memcli._core.history import delta

ENTRIES = st.none() | st.fixed_dictionaries(
    {"content": st.sampled_from("xy")},
    optional={"id": st.sampled_from("abcdef"), "pinned": st.sampled_from([1, True])},
)


@settings(max_examples=500)
@given(st.lists(ENTRIES, max_size=8), st.data())
def test_a_delta_plays_both_ways(entries, data):
    others = data.draw(st.lists(st.sampled_from(entries or [None]) | ENTRIES, max_size=8))
    before, after = {"facts": entries, "old": 1}, {"facts": others, "new": 2}
    difference = codec.parse_line(codec.dump_line(delta.diff(before, after)))
    assert codec.same(delta.replay(before, [difference]), after)
    assert codec.same(delta.replay(after, [difference], backwards=True), before)
