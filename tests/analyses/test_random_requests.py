"""Damaged requests get an answer or a refusal. benchmarks/fuzz.py runs many more, under caps on memory and time."""

from contextlib import suppress

import pytest
from analyses.random_requests import SOUND, Request, random_request

import priorly


@pytest.mark.parametrize("command", SOUND)
def test_a_request_that_is_not_damaged_is_answered(command):
    assert Request(command, SOUND[command][0])() == command


def test_damaged_requests_are_answered_or_refused():
    answered = []
    for seed in range(20):
        with suppress(priorly.PriorlyError):
            answered.append(random_request(seed)())
    assert 2 < len(answered) < 18
