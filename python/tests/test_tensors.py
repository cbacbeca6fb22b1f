import ml_dtypes
import numpy as np
import pytest

import dfnode
from dfnode import Spec

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "float32", "float64", "complex64", "complex128"]


@pytest.fixture
def through(client, name):
    """Inserts values as one component, and returns what a take gives."""

    def round_trip(spec, values):
        barrier = client.create_barrier(name, [spec])
        barrier.insert(0, [f"{i:05}" for i in range(len(values))], values)
        return barrier.take(len(values)).values[0]

    return round_trip


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS, *FLOATS])
def test_every_dtype_comes_back_bit_for_bit(through, dtype):
    noise = np.random.default_rng(1).bytes(24 * np.dtype(dtype).itemsize)
    values = (np.frombuffer(noise, "u1") > 127 if dtype == "bool" else np.frombuffer(noise, dtype)).reshape(
        4, 2, 3
    )
    got = through(Spec(np.dtype(dtype), (2, 3)), values)
    assert (got.dtype, got.shape, got.tobytes()) == (values.dtype, values.shape, values.tobytes())
    assert got.flags.writeable and got.flags.aligned


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_fit_up_to_their_limits_and_no_further(through, dtype):
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    assert through(Spec(dtype), [low, high, 1]).tolist() == [low, high, 1]
    assert through(Spec(dtype), [high - 1, 2.0, np.True_]).tolist() == [high - 1, 2, 1]
    assert through(Spec(dtype), np.array([3.0, 0.0])).tolist() == [3, 0]
    for unfit in (
        [low - 1],
        [high + 1],
        np.array([high + 1]),
        np.array([low - 1, 0], object),
        np.array([float(high + 1)]),
    ):
        with pytest.raises(dfnode.InvalidArgumentError, match=f"does not fit {dtype}"):
            through(Spec(dtype), unfit)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("int32", [1.5]),
        ("int32", np.array([1, 1.5])),
        ("int32", np.array([np.nan])),
        ("int32", [float("inf")]),
        ("int32", [1 + 2j]),
        ("int32", ["1"]),
        ("int32", [None]),
        ("int32", np.ma.array([1, 2], mask=[0, 1])),
        ("int64", np.array([2**63], "uint64")),
        ("int64", np.array(["2020-01-01"], "datetime64[D]")),
        ("uint64", [2**63, -1]),
        ("uint8", np.array([-1], "int8")),
        ("uint8", [10**5000]),
        ("bool", [2]),
        ("bool", [0.5]),
        ("float16", [70000]),
        ("float32", np.array([1e39])),
        ("float32", np.array([1j])),
        ("float32", [b"1"]),
        ("float64", [10**400]),
        ("complex64", [complex(float("inf"), 1e39)]),
        ("bfloat16", np.array([3.4e38], "float32")),
        ("bfloat16", [1e300]),
        ("string", [1]),
        ("string", np.array([1.0])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_values_that_do_not_fit_are_refused(through, client, name, dtype, values):
    with pytest.raises(dfnode.InvalidArgumentError):
        through(Spec(dtype), values)
    assert client.barrier(name).info().ready == 0


def test_floats_are_rounded_and_keep_their_special_values(through):
    values = [0.1, float("inf"), float("nan"), -0.0, 1e-60, 2**70]
    assert through(Spec("float32"), values).tobytes() == np.array(values, "float32").tobytes()


def test_layout_in_memory_does_not_matter(through):
    values = np.arange(24, dtype=">i4").reshape(2, 3, 4).T[::2]
    assert through(Spec("int32", (3, 2)), values).tolist() == values.tolist()


def test_bfloat16_comes_back_as_float32(through):
    every = np.arange(1 << 16, dtype="uint16").view(ml_dtypes.bfloat16)
    got = through(Spec(ml_dtypes.bfloat16, 1 << 16), every[None])[0]
    assert got.dtype == np.float32
    np.testing.assert_array_equal(got, every.astype("float32"))


def test_bfloat16_rounds_to_nearest_even(through):
    floats = np.random.default_rng(2).standard_normal(10_000).astype("float32")
    assert (
        through(Spec("bfloat16"), floats).tolist()
        == floats.astype(ml_dtypes.bfloat16).astype("float32").tolist()
    )
    step = 2**-7
    ties = [1 + step / 2, 1 + 3 * step / 2, 1 + step / 2 + 2**-40, 1 + 3 * step / 2 - 2**-40]
    assert through(Spec("bfloat16"), ties).tolist() == [1, 1 + 2 * step, 1 + step, 1 + step]


def test_strings_are_bytes_of_any_kind(through):
    got = through(Spec(str, 2), [["é", b"\xff\0"], [b"", "a\0"]])
    assert got.tolist() == [["é".encode(), b"\xff\0"], [b"", b"a\0"]]
    assert through(Spec(str, 2), np.array([["a", "bc"]])).tolist() == [[b"a", b"bc"]]


@pytest.mark.parametrize("dtype", ["int16", "bfloat16"])
def test_ragged_values_keep_their_shapes(through, dtype):
    values = [np.ones((3, 2, 1)), np.ones((0, 2, 5)), np.arange(8).reshape(1, 2, 4)]
    got = through(Spec(dtype, (None, 2, None)), values)
    assert [(value.shape, value.tolist()) for value in got] == [
        (value.shape, value.tolist()) for value in values
    ]


def test_a_ragged_component_gives_a_list_even_if_the_shapes_agree(through):
    got = through(Spec("string", (None,)), [["a"], ["b"]])
    assert isinstance(got, list)
    assert [value.tolist() for value in got] == [[b"a"], [b"b"]]
    assert through(Spec("string", (None,)), [[]])[0].shape == (0,)


@pytest.mark.parametrize("values", [[[1, 2, 3]], [1], [[[1, 2]]], [[1, 2], [3]]])
def test_wrong_shapes_are_refused(through, values):
    with pytest.raises(dfnode.InvalidArgumentError, match="shape"):
        through(Spec("int8", 2), values)


@pytest.mark.parametrize("dtype", ["float8", object, None, "datetime64[s]"])
def test_unknown_dtypes_are_refused(dtype):
    with pytest.raises(dfnode.InvalidArgumentError, match="is none of"):
        Spec(dtype)


def test_the_command_line_agrees_on_the_encoding(shared, client, name):
    barrier = client.create_barrier(name, [Spec("bfloat16", 2), Spec("int16", (None,)), Spec("string")])
    for component, value in enumerate([[1.5, -2], [-1, 2, 3], "é"]):
        barrier.insert(component, ["k"], [value])
    assert shared.cli("barrier", "take", name, "-n", "1")[0]["values"] == [[1.5, -2], [-1, 2, 3], "é"]
