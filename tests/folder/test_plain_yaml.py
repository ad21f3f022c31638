"""The quick way to read simple front matter gives just what YAML's own parser does."""

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from memcli._disk import yaml_text
from tests.support import FIXTURES

KEYS = ["id", "source", "type", "on", "null", "y", "No", "_", "a1", "1", "<<"]
VALUES = [
    *("", "null", "Null", "~", "true", "False", "yes", "off", "[]", "{}", "text", "a@b.c", "a-b"),
    *("0", "00", "017", "0x1f", "0b1", "1_000", "1.5", "1.", ".5", "1e3", "1.0e+3", "1:30", "-1"),
    *("2026-03-01", "2026-03-01T09:00:00Z", "'2026'", "''", "'it''s'", "'a: b # c'", "'\\n'", "é"),
    *("a b", "a #b", "a:", "0.10", "123456789012345678", "1-2", "__default__", ".inf", "nan"),
]
words = st.text("01aeExy_.-@' #:", max_size=5)
lines = st.builds(
    "{}{}:{}".format,
    st.sampled_from(["", "", "", "  ", "  ", " ", "- "]),
    st.sampled_from(KEYS[:3]) | st.sampled_from(KEYS),
    st.just("") | (st.sampled_from(VALUES) | words).map(" {}".format),
)


@settings(max_examples=1500)
@given(st.lists(lines, min_size=1, max_size=4).map("\n".join))
def test_it_agrees_with_the_parser(text):
    if fields := yaml_text._plain_fields(text):
        assert repr(fields) == repr(yaml.load(text, yaml_text.Loader))


def test_it_takes_what_deer_flow_usually_writes():
    files = sorted((FIXTURES / "home-2.1").rglob("facts/*/*.md"))
    fronts = [file.read_text(encoding="utf-8")[4:].partition("\n---\n")[0] for file in files]
    taken = {front: fields for front in fronts if (fields := yaml_text._plain_fields(front))}
    assert 2 * len(taken) > len(fronts)
    assert all(fields == yaml.safe_load(front) for front, fields in taken.items())
