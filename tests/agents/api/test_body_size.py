"""A body's size is checked before its shape."""

import pytest

from agents import limits
from agents.api.calls import Batch
from agents.api.parsing import load_json
from agents.errors import TooLarge

MANY = limits.JSON_VALUES + 1


@pytest.mark.parametrize("item", ["0", "{}", '""', '"\\\\"', '"\\""'])
def test_too_many_values_are_refused_before_they_are_parsed(item):
    with pytest.raises(TooLarge, match="250,000 values"):
        load_json("[" + f"{item}," * MANY)  # it is never closed, which parsing would find


def test_commas_and_brackets_in_a_text_are_no_values():
    assert load_json('["\\"' + ",[{" * MANY + '"]') == ['"' + ",[{" * MANY]


def test_a_list_that_is_too_long_is_refused_for_its_length_and_not_its_items():
    batch = Batch(data={"calls": [0] * (limits.CALLS_PER_BATCH + 1)})
    assert not batch.is_valid()
    assert batch.errors == {"calls": ["Ensure this field has no more than 128 elements."]}
