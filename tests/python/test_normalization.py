"""Instance and group normalization read their data twice for statistics, and write it once."""

import numpy as np
import pytest
from test_transformer_layers import Formula, kernels

from tenon import ops


def standardize(f, x, axes, variance_axes=None):
    def mean(value, along):
        return f.add(ops.Reduce("mean", keep_axes=True), value, along)

    centered = f.binary("subtract", x, mean(x, axes))
    variance = mean(f.binary("multiply", centered, centered), variance_axes or axes)
    return f.binary("divide", centered, f.unary("sqrt", f.binary("add", variance, 1e-3)))


def scale_and_shift(f, y, *shape):
    for function in f.choices(["multiply", "add"], k=f.randrange(4)):
        numbers = f.input(lambda _: f.normal(*shape)) if f.random() < 0.5 else f.normal(*shape)
        y = f.binary(function, y, numbers)
    return y


@pytest.mark.parametrize("seed", range(8))
def test_instance_normalization_is_two_statistics_and_one_chain(seed):
    f = Formula(seed)
    x = f.input(lambda run: f.normal(1, 1 + 22 * run, 23, 64) + 30)
    y = scale_and_shift(f, standardize(f, x, [1, 2]), 64)
    found = kernels(f.check(y, tolerance=2e-4))
    assert found.count("reduce_f32") == found.count("variance_f32") == 1
    assert [name for name in found if "pieces" in name] == ["pieces of arithmetic_f32"]


def test_an_operand_that_varies_along_the_axes_stays_out_of_the_factor():
    f = Formula(0)
    x = f.input(lambda run: f.normal(2, 5, 3 + run))
    f.check(f.binary("multiply", standardize(f, x, [1]), f.normal(5, 1)))


def test_statistics_over_different_axes_keep_their_layers():
    f = Formula(0)
    x = f.input(lambda _: f.normal(2, 6, 6))
    assert "variance_f32" not in kernels(f.check(standardize(f, x, [1], [2])))


def group_normalization(f, channels, groups, last_shape=None):
    x = f.input(lambda run: f.normal(2, 3 + 4 * run, 4, channels) + 5 * f.normal(channels))
    planes = f.add(ops.Transpose([0, 3, 1, 2]), x)
    split = f.add(ops.Reshape(zero_copies_dimension=True), planes, [0, groups, -1])
    y = scale_and_shift(f, standardize(f, split, [2]), groups, 1)
    y = f.add(ops.Reshape(), y, last_shape or f.add(ops.Shape(), planes))
    y = scale_and_shift(f, y, channels, 1, 1)
    return kernels(f.check(f.add(ops.Transpose([0, 2, 3, 1]), y), tolerance=1e-4))


@pytest.mark.parametrize("seed", range(8))
def test_group_normalization_stays_channels_last(seed):
    found = group_normalization(Formula(seed), 12, [1, 3, 4, 12][seed % 4])
    assert "variance_f32" in found
    assert not [name for name in found if "transpose" in name]


def test_groups_that_cut_a_channel_or_end_in_another_shape_keep_their_reshapes():
    assert "normalize_f32" in group_normalization(Formula(0), 6, 4)
    assert "normalize_f32" in group_normalization(Formula(0), 6, 3, [2, 6, 4, -1])


def test_a_large_mean_costs_no_precision():
    f = Formula(0)
    x = f.input(lambda _: np.round(f.normal(1, 512, 16) * 8) + 4096)
    f.check(standardize(f, x, [1]), tolerance=1e-4)
