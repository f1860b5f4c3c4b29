"""Numbers show their useful digits, and none that are wrong."""

import math
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from priorly.display.digits import from_log, number, percent, probability, shortened, uncertainty


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (number(0.007763511), "0.007764"),
        (number(12.0), "12"),
        (number(-3.11234e-70, 1e-83), "-3.112e-70"),
        (number(1000000000.0025, 1e-6, 0.001), "1000000000.00250"),
        (number(5.6712, 0.004), "5.67"),
        (number(123456.0, 400), "1.23e5"),
        (number(4.2, 0.6), "4"),
        (number(1e-17, 1e-15), "0"),
        (number(math.nan), "undefined"),
        (number(-math.inf), "-inf"),
        (probability(1 - 2.034e-7, 1e-14), "0.999999797"),
        (probability(0.99713, 0.0002), "0.997"),
        (from_log(-1000 * math.log(10) + math.log(2.5), 1e-12), "2.500e-1000"),
        (shortened("Gamma(shape=1234567.5, rate=0.333333333333)"), "Gamma(shape=1234568, rate=0.333333)"),
        (probability(math.nan, 0), "undefined"),
        (percent(1 - 1e-12), "99.9999999999%"),
        (percent(0.07), "7%"),
        (uncertainty(math.nan), "undefined"),
        (uncertainty(math.inf), "inf"),
        (uncertainty(0.0011), "0.002"),
        (uncertainty(9.5e-14), "1e-13"),
    ],
)
def test_examples(written, expected):
    assert written == expected


@settings(derandomize=True, deadline=None)
@given(st.floats(-30, 30), st.floats(-14, -1.5), st.floats(-12, 1), st.sampled_from([-1, 1]))
def test_the_last_digit_is_right(log_value, log_error, log_scale, sign):
    value = sign * 10**log_value
    error = abs(value) * 10**log_error
    written = Decimal(number(value, error, abs(value) * 10**log_scale))
    unit = 10.0 ** written.as_tuple().exponent
    assert abs(float(written) - value) + error <= 1.01 * unit


@settings(derandomize=True, deadline=None)
@given(st.floats(1e-300, 1e300))
def test_an_error_is_never_understated(error):
    assert error * (1 - 1e-8) <= float(uncertainty(error)) <= 2 * error
