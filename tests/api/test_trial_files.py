import json
import tomllib

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from kubesweep_api.base import FieldError, field_errors_in
from kubesweep_api.edits import check_edit
from kubesweep_api.trial_files import MAX_BYTES, fill_files
from tests.manifests import choices, experiment
from tests.operator.builders import finished, pending

YAML = """\
# é 😀 ${params.x}
bare: ${params.x}  # it's a comment
flow: [${params.x}, {key: ${params.x}}]
anchored: &a ${params.x}
alias: *a
strings:
  - "${params.x}"
  - '${params.x}'
longer:
  - it's ${params.x}
  - "it's ${params.x}"
  - 'it''s ${params.x}'
  - it's
    ${params.x}
  - >-
    it's
    ${params.x}

  - |-
    it's ${params.x}
other: ${oc.env:HOME}
"""
JSON = """{"é \\" 😀": 1, "bare": ${params.x}, "flow": [${params.x},{"key":${params.x}}],
"strings": ["${params.x}"], "longer": ["it\\u0027s ${params.x}"], "other": "${oc.env:HOME}"}"""
TOML = """\
# it's "é ${params.x}
bare = ${params.x} # "
flow = [${params.x}, {key = ${params.x}}]
strings = ["${params.x}", '${params.x}']
longer = ["it's ${params.x}", '''it's ${params.x}''', \"\"\"
it's \\
   ${params.x}\"\"\"]
other = "${oc.env:HOME}"
"""
FORMATS = {
    "a.yaml": (YAML, yaml.safe_load),
    "windows.YML": ("\ufeff" + YAML.replace("\n", "\r\n"), yaml.safe_load),
    "a.json": (JSON, json.loads),
    "a.toml": (TOML, tomllib.loads),
}
TEXTS = st.text() | st.sampled_from(["no", "010", "1e-5", "null", "a: b", "[1]", "*a", "'''", '"""', "${params.x}"])
VALUES = TEXTS | st.booleans() | st.integers(-(2**62), 2**62) | st.floats(allow_nan=False, allow_infinity=False)


@pytest.mark.parametrize("name", FORMATS)
@settings(derandomize=True, deadline=None, max_examples=100)
@given(value=VALUES | st.lists(VALUES, max_size=3))
@example(value="\x7f\x85\u2028\ufeff\uffff\r\n\t\\")
@example(value=1e-5)
@example(value=1.0)
def test_a_value_stays_one_value_with_its_type(name, value):
    text, parse = FORMATS[name]
    read = parse(fill_files({name: text}, {"params.x": value})[name])
    (string,) = set(read["strings"])

    assert repr([read["bare"], read["flow"], read.get("alias", value)]) == repr([value, [value, {"key": value}], value])
    assert repr(string if isinstance(value, str) else json.loads(string)) == repr(value)
    assert set(read["longer"]) == {f"it's {string}"}
    assert read["other"] == "${oc.env:HOME}"


def test_text_around_the_values_is_kept():
    text = "# Settings\nlr:   ${params.x}  # tuned\n\nname: 'run'\n${params.k}: 1\n"
    filled = fill_files({"a.yaml": text}, {"params.x": 0.5, "params.k": "a: b"})

    assert filled["a.yaml"] == "# Settings\nlr:   0.5  # tuned\n\nname: 'run'\n\"a: b\": 1\n"


INACTIVE = [choices("x", 1, 2), choices("y", 1) | {"when": {"parameter": "x", "in": [1]}}]
MISTAKES = {
    "a parent folder": ({"../a": ""}, {}, "inside ${trial.dir}"),
    "a parent folder further on": ({"a/../../b": ""}, {}, "inside ${trial.dir}"),
    "an absolute path": ({"/etc/a": ""}, {}, "inside ${trial.dir}"),
    "no name": ({"": ""}, {}, "inside ${trial.dir}"),
    "a placeholder as a name": ({"${params.x}": ""}, {}, "fixed name"),
    "a long name": ({"é" * 128: ""}, {}, "255 bytes"),
    "a file that is also a folder": ({"a": "", "a/b": ""}, {}, "also the folder"),
    "too many": (dict.fromkeys("abcdefghijklmnopq", ""), {}, "16"),
    "too large": ({"a": "é" * MAX_BYTES}, {}, "the limit is 65,536"),
    "too large when filled in": ({"a": "${params.x}" * 20}, {"parameters": [choices("x", "a" * 4000)]}, "longest"),
    "binary": ({"a": "\0"}, {}, "NUL"),
    "a mapping for a text": ({"a.yaml": {"lr": 1}}, {}, "a |"),
    "a mistyped placeholder": ({"a.yaml": "a: ${params.xx}"}, {}, "did you mean 'x'?"),
    "a placeholder without a value": ({"a.yaml": "a: ${trial.steps}"}, {}, "maxSteps"),
    "an inactive parameter": ({"a.yaml": "a: ${params.y}"}, {"parameters": INACTIVE}, "inactiveValue"),
    "no command": ({"a": ""}, {"container": {"command": None}}, "command"),
    "broken YAML": ({"a.yml": "a: 1\nb: c: ${params.x}"}, {}, "not valid YAML (mapping values are not allowed"),
    "broken JSON": ({"a.json": '{\n"a": run-${params.x}}'}, {}, "line 2"),
    "broken TOML": ({"a.toml": "a = ${params.x}0"}, {}, "put quotes around"),
    "deep YAML": ({"a.yaml": "- " * 30_000 + "${params.x}"}, {}, "levels deep"),
    "deep JSON": ({"a.json": "[" * 60_000 + "${params.x}"}, {}, "levels deep"),
    "deep TOML": ({"a.toml": "a." * 30_000 + "a = ${params.x}"}, {}, "levels deep"),
}


@pytest.mark.parametrize(("files", "spec", "remedy"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_names_the_field_and_a_remedy(files, spec, remedy):
    with pytest.raises(ValidationError) as refusal:
        experiment(trial={"files": files}, **spec)

    field_error = field_errors_in(refusal.value)[0]
    assert field_error.field.startswith("spec.trial.files")
    assert remedy in field_error.message


def test_files_are_fixed_once_there_is_a_result():
    old, new = (experiment(trial={"files": {"a": text}}).spec for text in "ab")
    check_edit(old, new, [pending()])

    with pytest.raises(FieldError, match=r"spec\.trial\.files"):
        check_edit(old, new, [finished(1, [(1, 0.5)])])
