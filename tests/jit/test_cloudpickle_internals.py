"""The undocumented behaviour of cloudpickle that mctslab/_jit/serialization.py relies on."""

import io

import cloudpickle

FAILURE_MESSAGE = (
    f"cloudpickle {cloudpickle.__version__} behaves differently: update "
    "mctslab/_jit/serialization.py, or install an earlier cloudpickle"
)


def reduce_value(value):
    return cloudpickle.Pickler(io.BytesIO()).reducer_override(value)


def test_only_a_by_value_reduction_has_more_than_two_elements():
    assert reduce_value(io.BytesIO) is NotImplemented, FAILURE_MESSAGE
    assert len(reduce_value(type(None))) == 2, FAILURE_MESSAGE
    assert len(reduce_value(lambda: 0)) > 2, FAILURE_MESSAGE


def test_a_class_is_reused_by_the_id_in_its_penultimate_argument():
    class Local:
        pass

    build, (*definition, class_id, extra), *_ = reduce_value(Local)
    assert build(*definition, class_id, extra) is Local, FAILURE_MESSAGE
    assert build(*definition, f"{class_id} again", extra) is not Local, FAILURE_MESSAGE
