"""Assertions on dictionaries of arrays."""

import numpy as np


def assert_arrays_equal(actual, expected):
    """Assert that two dictionaries have the same keys, and equal arrays under each."""
    assert actual.keys() == expected.keys()
    for name in expected:
        np.testing.assert_array_equal(actual[name], expected[name], err_msg=name)
