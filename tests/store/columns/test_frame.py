import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from convlog.store.columns.frame import Frame
from convlog.store.columns.index import ColumnIndex

# Around the sizes at which a row's number needs a wider type.
SIZES = st.sampled_from([1, 255, 256, 257, 65_535, 65_536, 65_537])


@given(st.lists(SIZES, min_size=1, max_size=3), st.integers(0, 99), st.booleans())
def test_narrowing_twice_keeps_the_rows_that_a_mask_would(sizes, seed, by_value_first):
    random, ts = np.random.default_rng(seed), np.arange(sum(sizes))
    status, wanted = random.integers(1, 3, len(ts), np.int8), random.random(len(ts)) < 0.9
    blocks = np.split(ts, np.cumsum(sizes)[:-1])
    frame = Frame(ColumnIndex(), [({"ts": rows, "status": status[rows]}, None) for rows in blocks])
    if by_value_first:
        found = frame.having(status=[1]).where(wanted[status == 1])
    else:
        found = frame.where(wanted).having(status=[1])
    assert np.array_equal(found["ts"], ts[wanted & (status == 1)])
