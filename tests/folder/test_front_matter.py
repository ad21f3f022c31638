"""The quick way to read front matter has to agree with PyYAML."""

import itertools
import json

import yaml

from memcli._disk.folder import front_matter

KEYS = ["a", "no", "null", "  b", "  on", "   c"]
VALUES = ["", " []", " ''", " 'it''s'", " 'a: #'", " x.y-z", " Off", " null", " 0.9", " 010"]
VALUES += [" 1_0", " 1e-05", " 1.0e-05", " 1.0e+999", " 0x_", " 2026-03-01", " a #b", " "]


def test_plain_lines_mean_what_they_mean_to_pyyaml():
    lines = [f"{key}:{value}" for key in KEYS for value in VALUES]
    starts = ["", "a:\n", "a: 1\n", "a: ''\n", "z:\n  b:\n", "a:\n  b: 1\na:\n"]
    quick = 0
    for start, line in itertools.product(starts, lines):
        if (found := front_matter._parse_plain(start + line)) is not None:
            assert json.dumps(found) == json.dumps(yaml.safe_load(start + line)), start + line
            quick += 1
    assert quick > 100
