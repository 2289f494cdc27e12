import pytest
from hypothesis import given
from hypothesis import strategies as st

from ullage.models.local.install import local_models, recommend

GIB = 2**30


@pytest.mark.parametrize(
    ("reported_gib", "memory_gb"), [(2, 4), (7.6, 8), (12, 8), (14.9, 16), (24, 16), (31.1, 32)]
)
def test_a_computer_gets_the_model_for_the_memory_it_was_sold_with(reported_gib, memory_gb):
    assert recommend(local_models(), int(reported_gib * GIB)).memory_gb == memory_gb


@given(st.integers(4 * GIB, 128 * GIB), st.integers(0, 64 * GIB))
def test_the_model_leaves_room_and_more_memory_never_gets_a_smaller_one(memory_bytes, more_bytes):
    size_bytes = recommend(local_models(), memory_bytes).size_bytes

    assert size_bytes < memory_bytes * 0.8
    assert size_bytes <= recommend(local_models(), memory_bytes + more_bytes).size_bytes
