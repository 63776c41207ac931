"""The custom operators AudioSpectrogram and Mfcc, against LiteRT's."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from tflite_cases.case import Case, check, constant, error_of
from tflite_models import Tensor, fed


def spectrogram(samples, window_size, stride, magnitude_squared=False):
    options = {"window_size": window_size, "stride": stride, "magnitude_squared": magnitude_squared}
    return Case("AudioSpectrogram", [samples], custom_options=bytes(flexbuffers.Dumps(options)))


def mfcc(power, rate=16000, lowest=20, highest=4000, bands=40, coefficients=13):
    options = {
        "lower_frequency_limit": lowest,
        "upper_frequency_limit": highest,
        "filterbank_channel_count": bands,
        "dct_coefficient_count": coefficients,
    }
    return Case("Mfcc", [power, constant([rate])], custom_options=bytes(flexbuffers.Dumps(options)))


def power(*shape):
    return fed("f4", *shape, low=0, high=9)


TONE = Tensor(np.sin(np.arange(900, dtype="f4") * 0.3)[:, None], is_fed=True)

CASES = [
    spectrogram(fed("f4", 400, 1), 64, 32),
    spectrogram(fed("f4", 333, 2), 48, 17, magnitude_squared=True),
    spectrogram(fed("f4", 50, 3), 5, 9),
    spectrogram(fed("f4", 2, 1), 2, 1),
    spectrogram(fed("f4", 30, 1), 31, 4),
    spectrogram(TONE, 480, 160),
    mfcc(power(1, 5, 257)),
    mfcc(power(2, 3, 129), rate=8000, lowest=0, bands=10, coefficients=10),
    mfcc(power(1, 2, 33), rate=44100, lowest=125.7, highest=7600.9),
    mfcc(Tensor(np.zeros((1, 2, 257), "f4"), is_fed=True)),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_matches_litert(case):
    check(case)


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (spectrogram(TONE, 1, 1), "windows of 1"),
        (spectrogram(TONE, 8, 0), "stride of 0"),
        (spectrogram(fed("f4", 40), 8, 1), "must have rank 2"),
        (mfcc(power(1, 2, 33), rate=4000), "does not reach upper_frequency_limit"),
        (mfcc(power(1, 2, 33), lowest=4000), "no band"),
        (mfcc(power(1, 2, 33), bands=12), "cannot give 13"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_options_are_an_error(case, words):
    assert words in error_of(case)
