"""A file means here what it means to kubectl. The expected values are those of `kubectl patch --local -o json` 1.34."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubesweep.errors import InputError
from kubesweep.manifest import load_manifest, to_yaml
from kubesweep.manifest.documents import parse_documents
from tests.client.support import MANIFEST, write

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def read(text):
    (document,) = parse_documents(text, Path("f.yaml"))
    return document.data


AS_KUBECTL_READS = {
    "1e-4": 0.0001,
    "1E3": 1000,
    "1.0": 1,
    "3.10": 3.1,
    "1.": 1,
    "+.5": 0.5,
    "-0.0": 0,
    "010": 8,
    "08": 8,
    "0o17": 15,
    "0x1F": 31,
    "0b11": 3,
    "1_000": 1000,
    "1e18": 10**18,
    "1e21": 1e21,
    "9007199254740993": 9007199254740993,
    "18446744073709551615": 1.8446744073709552e19,
    "1e400": "1e400",
    "_1": "_1",
    "._1": "._1",
    "0x00000000000000001": 1,
    "0x10000000000000000": "0x10000000000000000",
    "1:30": "1:30",
    "2001-01-01": "2001-01-01",
    "2001-01-01T00:00:00Z": "2001-01-01T00:00:00Z",
    "y": True,
    "yes": True,
    "On": True,
    "N": False,
    "off": False,
    "tRue": "tRue",
    "'no'": "no",
    '"1e-4"': "1e-4",
    "~": None,
    "=": "=",
    "!!str 5": "5",
    '!!int "5"': 5,
    "! 5": "5",
    "[1,\t2]\t# tabs": [1, 2],
    "{n: 1, y: 2, 010: 3, 1.50: 4}": {"false": 1, "true": 2, "8": 3, "1.5": 4},
    "[&a 1, &a 2, *a]": [1, 2, 2],
    "{<<: {a: 1, b: 1}, b: 2}": {"a": 1, "b": 2},
    "{a: 2, <<: {a: 1}}": {"a": 1},
    "{<<: [{a: 1}, {a: 2, b: 2}]}": {"a": 1, "b": 2},
    "{'<<': {a: 1}}": {"<<": {"a": 1}},
    "|\r\n  a\r\n  b\r\n": "a\nb\n",
    "|\n  no line end": "no line end\n",
}


@pytest.mark.parametrize(("written", "expected"), AS_KUBECTL_READS.items(), ids=list(AS_KUBECTL_READS))
def test_value(written, expected):
    assert json.dumps(read(f"v: {written}")["v"], sort_keys=True) == json.dumps(expected, sort_keys=True)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))
CHAIN = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 2000))
REFUSED = {
    "duplicate key": ("a: 1\nb: 2\na: 3\n", "3: a is set twice, here and on line 1"),
    "keys that kubectl makes one": ("y: 1\non: 2\n", "2: true is set twice"),
    "infinity": ("a: .inf\n", "1: Kubernetes cannot store .inf"),
    "python tag": ("a: !!python/name:os.system x\n", "1: the tag .* is not supported"),
    "unfilled template": ("a: {{ image }}\n", "1: .* cannot be a field's name"),
    "tab": ("a:\n\tb: 1\n", "2: broken YAML.*indent with spaces"),
    "bare placeholder": (
        "a: 1\nb: [run, --lr=${params.lr}]\n",
        "2: broken YAML.*quote a value that holds a placeholder",
    ),
    "no-break space": ("a: 1\nb:\xa02\nc: 3\n", "3: broken YAML.*a no-break space here or just above"),
    "no-break spaces throughout": ("a:\xa01\nb:\xa02\n", "1: got .*a no-break space"),
    "Markdown fence": ("```yaml\na: 1\n```\n", "1: broken YAML.*``` is Markdown"),
    "open quote": ('a: 1\nb: "x\nc: 2\n', "3: broken YAML.*from line 2"),
    "control character": ("a: é\nb: \x1b\n", "2: YAML forbids the character U\\+001B"),
    "alias of itself": ("a: &a [*a]\n", "1: \\*a names no complete anchor"),
    "alias across documents": ("a: &a 1\n---\nb: *a\n", "3: \\*a names no complete anchor"),
    "merge of a number": ("<<: 1\n", "1: << got 1"),
    "no mapping": ("just words\n", "1: got 'just words'"),
    "billion laughs": (BOMB, "7: .*aliases repeat, pass the limit of 3 MiB"),
    "one long text repeated": (f"a: &a {'x' * 2**20}\nb: [*a, *a, *a]\n", "2: .*limit of 3 MiB"),
    "deep brackets": ("a: " + "[" * 65 + "]" * 65, "1: nested deeper than the limit of 64"),
    "endless brackets": ("a: " + "[" * 100_000, "1: .*nest"),
    "deep through aliases": (CHAIN, "64: nested deeper than the limit of 64"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_refused(text, message):
    with pytest.raises(InputError, match=f"^f.yaml:{message}"):
        read(text)


def test_a_file_past_the_limit_is_not_read_to_its_end():
    with pytest.raises(InputError, match="larger than the limit of 3 MiB"):
        load_manifest("/dev/zero")


TRICKY = st.sampled_from([*AS_KUBECTL_READS, "<<", ".inf", "a\n", " a\n b", "a\x85b", "a\u2028b", "\n"]) | st.text()
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(-1e15, 1e15) | TRICKY,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TRICKY, inner, max_size=3),
    max_leaves=8,
)


@SEEDED
@given(VALUES)
def test_what_is_written_is_read_back(value):
    assert read(to_yaml({"v": value})) == {"v": value}


PIECES = [*":-[]{},&*!|>'\"#?%@\n\t\0 ", "<<: ", "&a ", "*a", "---\n", "null", "1e999", "9" * 5000, "items: ", "\u2028"]
EDITS = st.tuples(st.integers(0, len(MANIFEST)), st.integers(0, 30), st.sampled_from(PIECES) | st.text(max_size=3))


@SEEDED
@given(st.lists(EDITS, min_size=1, max_size=4))
def test_damaged_text_loads_or_is_explained(edits):
    text = MANIFEST
    for at, length, piece in edits:
        text = text[:at] + piece + text[at + length :]
    with suppress(InputError):
        assert load_manifest(write(text)).spec.parameters


def places(value):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(child, dict | list):
            yield from places(child)


@SEEDED
@given(st.data(), VALUES)
def test_any_value_in_any_field_loads_or_is_explained(data, value):
    manifest = read(MANIFEST)
    parent, key = data.draw(st.sampled_from(list(places(manifest))))
    parent[key] = value
    with suppress(InputError):
        assert load_manifest(write(manifest)).spec.parameters
