"""Rounds the numbers in a case, so that a trace holds what a replay needs and no datum.

Sizes and valid indices stay exact, since a call would fail with others.
"""

import decimal
import math

SMALL = 256  # a whole number up to this is taken for an option, such as a dimension or a kernel's size
_TWO_DIGITS = decimal.Context(prec=2, rounding=decimal.ROUND_DOWN)


def rounded_outward(low: int, high: int) -> tuple[int, int]:
    """Return a range that holds this one, and tells only how many bits its ends have. It keeps their signs."""
    return _rounded_down(low), _rounded_up(high)


def _rounded_down(number: int) -> int:
    if number > 0:
        return 1 << number.bit_length() - 1
    if number:
        return -1 << (-number - 1).bit_length()
    return 0


def _rounded_up(number: int) -> int:
    if number >= 0:
        return (1 << max(number.bit_length(), 1)) - 1
    return -(1 << (-number).bit_length() - 1)


def rounded_number(number: float, exact_up_to: int = SMALL) -> float:
    """Return a number with two digits, rounded towards zero. So a probability stays one, and no dtype overflows."""
    if not math.isfinite(number) or (abs(number) <= exact_up_to and number == int(number)):
        return number
    return type(number)(_TWO_DIGITS.create_decimal(repr(number)))
