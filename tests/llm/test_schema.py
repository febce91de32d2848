import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from debriefd.llm.schema import misfit, strict

ERROR = {
    "type": "object",
    "properties": {
        "type": {"enum": ["a", 1]},
        "line": {"anyOf": [{"type": "integer"}, {"type": "null"}], "minimum": 0, "maximum": 2},
        "quote": {"anyOf": [{"type": "string", "minLength": 1, "maxLength": 2}, {"type": "boolean"}]},
    },
    "required": ["type"],
}
ERRORS = {"type": "array", "items": ERROR, "minItems": 1, "maxItems": 2}
SCALARS = st.sampled_from([None, True, -1, 0, 1, 2, 3, 0.5, "", "a", "ab", "abc"])
RECORDS = st.dictionaries(st.sampled_from(["type", "line", "quote", "other"]), SCALARS)
FITTING = {"type": "a", "line": 1, "quote": "ab"}
NEARLY = RECORDS.map(lambda record: FITTING | dict(list(record.items())[:1]))


@settings(max_examples=300)
@given(SCALARS | st.lists(NEARLY | RECORDS | SCALARS, max_size=3) | st.lists(NEARLY, max_size=3))
def test_the_check_agrees_with_the_reference_validator(value):
    for schema in (ERRORS, strict(ERRORS)):
        assert (misfit(value, schema) is None) == jsonschema.Draft202012Validator(schema).is_valid(value)


def test_a_misfit_is_located():
    assert misfit([FITTING, {"type": "a", "line": 7}], ERRORS) == "answer[1].line is over its maximum of 2"


def test_the_strict_form_closes_every_object_and_leaves_the_original():
    items = strict(ERRORS)["items"]
    assert (items["required"], items["additionalProperties"]) == (["type", "line", "quote"], False)
    assert ERROR["required"] == ["type"]


def test_a_keyword_that_would_go_unchecked_is_refused():
    with pytest.raises(ValueError, match="pattern"):
        strict({"type": "array", "items": {"type": "string", "pattern": "a+"}})


def test_a_list_of_types_is_never_sent():
    with pytest.raises(ValueError, match="list of types"):
        strict({"type": "object", "properties": {"line": {"type": ["integer", "null"]}}})
