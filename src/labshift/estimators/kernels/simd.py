"""A SIMD vector: 64 bytes of floats that compiled code treats as one number.

Vectors take + - * / < > and `abs`, lane by lane, and a plain number stands for itself in every
lane. LLVM turns an operation into one AVX-512 instruction, two of AVX2 or four of NEON, so the
kernels are vector code on any processor without relying on the optimiser to notice.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

SIMD_BYTES = 64
# What numba passes around is beyond a type checker: a vector, and a pointer to a run of vectors.
Simd = Any
Simds = Any
intrinsic: Any = extending.intrinsic


def lanes_of(dtype: DTypeLike) -> int:
    """How many numbers of this type a vector holds."""
    return SIMD_BYTES // np.dtype(dtype).itemsize


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray:
    """Zeros whose last axis is padded to whole vectors and starts on a vector's boundary."""
    shape = (*shape[:-1], round_up(shape[-1], lanes_of(dtype)))
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + SIMD_BYTES, np.uint8)
    start = -raw.ctypes.data % SIMD_BYTES
    return raw[start : start + size].view(dtype).reshape(shape)


class _SimdType(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Simd({dtype} x {lanes})")


@register_model(_SimdType)
class _SimdModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vec: _SimdType) -> None:
        lane = manager.lookup(vec.dtype).get_value_type()
        super().__init__(manager, vec, ir.VectorType(lane, vec.lanes))


def _simd_of(dtype: Any) -> _SimdType:
    return _SimdType(dtype, 8 * SIMD_BYTES // dtype.bitwidth)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(order))(order))


def _spread(context: Any, builder: Any, value: Any, kind: Any, vec: _SimdType) -> Any:
    # Loops over vectors are short and already vector code. Unrolled, they compile and run slower.
    builder.function.attributes.add("optsize")
    if isinstance(kind, _SimdType):
        return value
    lane = context.cast(builder, value, kind, vec.dtype)
    empty = context.get_value_type(vec)(ir.Undefined)
    return _shuffle(
        builder, builder.insert_element(empty, lane, ir.IntType(32)(0)), [0] * vec.lanes
    )


def _call(builder: Any, name: str, vector: Any) -> Any:
    width = 8 * SIMD_BYTES // vector.type.count
    signature = ir.FunctionType(vector.type, [vector.type])
    name = f"llvm.{name}.v{vector.type.count}f{width}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [vector])


def _binary(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    """Teach numba a function of two vectors, or of a vector and a number."""

    def typer(a: Any, b: Any) -> Any:
        vec = a if isinstance(a, _SimdType) else b
        if isinstance(vec, _SimdType):
            return _SimdType(types.boolean, vec.lanes) if compares else vec
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vec = next(kind for kind in signature.args if isinstance(kind, _SimdType))
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, *pair, vec) for pair in pairs))

    type_callable(function)(lambda _: typer)
    for kinds in (_SimdType, _SimdType), (_SimdType, types.Number), (types.Number, _SimdType):
        lower_builtin(function, *kinds)(lower)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _selection(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _binary(getattr(operator, _name), _arithmetic(_instruction))
    _binary(getattr(operator, f"i{_name}"), _arithmetic(_instruction))
_binary(operator.lt, _comparison("<"), compares=True)
_binary(operator.gt, _comparison(">"), compares=True)
_binary(min, _selection("<"))
_binary(max, _selection(">"))
type_callable(abs)(lambda _: lambda a: a if isinstance(a, _SimdType) else None)
lower_builtin(abs, _SimdType)(lambda _, builder, __, values: _call(builder, "fabs", values[0]))


@intrinsic
def simd(_: Any, array: Any) -> Any:
    """Index an array from `aligned_zeros`, or a run of its rows, vector by vector. Unchecked."""
    pointer = types.CPointer(_simd_of(array.dtype))

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.bitcast(data, context.get_value_type(pointer))

    return pointer(array), emit


@intrinsic
def numbers(_: Any, run: Any) -> Any:
    """Index a run of vectors number by number."""
    pointer = types.CPointer(run.dtype.dtype)
    return pointer(run), lambda c, b, _, values: b.bitcast(values[0], c.get_value_type(pointer))


@intrinsic
def skip(_: Any, run: Any, count: Any) -> Any:
    """The run that starts `count` places further on."""
    return run(run, types.intp), lambda _, builder, __, values: builder.gep(values[0], values[1:])


@intrinsic
def filled(_: Any, run: Any, value: Any) -> Any:
    """A vector of the kind that `run` holds, with `value` in every lane."""
    vec = run.dtype
    return vec(run, value), lambda c, b, _, values: _spread(c, b, values[1], value, vec)


@intrinsic
def lanes(_: Any, vec: Any) -> Any:
    """How many lanes a vector has: a constant, so that a branch on it costs nothing."""
    return types.intp(vec), lambda context, *_: context.get_constant(types.intp, vec.lanes)


@intrinsic
def lane(_: Any, vec: Any, index: Any) -> Any:
    """One lane's number."""
    return vec.dtype(vec, types.intp), lambda _, b, __, values: b.extract_element(*values)


@intrinsic
def where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    """Choose lane by lane. One of the two choices may be a plain number."""
    vec = yes if isinstance(yes, _SimdType) else no

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = _spread(context, builder, values[1], yes, vec)
        return builder.select(values[0], first, _spread(context, builder, values[2], no, vec))

    return vec(mask, yes, no), emit


@intrinsic
def any_lane(_: Any, mask: Any) -> Any:
    """Whether a comparison held in any lane."""
    bits = ir.IntType(mask.lanes)

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], bits), bits(0))

    return types.boolean(mask), emit


@intrinsic
def total(_: Any, vec: Any) -> Any:
    """The sum of the lanes."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        vector = values[0]
        while half := vector.type.count // 2:
            low = _shuffle(builder, vector, list(range(half)))
            vector = builder.fadd(low, _shuffle(builder, vector, list(range(half, 2 * half))))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return vec.dtype(vec), emit


def _layout(vec: _SimdType) -> tuple[Callable[[int], Any], int, int]:
    """For IEEE floats: a maker of integer vectors as wide, the fraction's bits, and the bias."""
    integers = ir.VectorType(ir.IntType(vec.dtype.bitwidth), vec.lanes)
    info = np.finfo(vec.dtype.name)
    return lambda value: integers([value] * vec.lanes), int(info.nmant), int(info.maxexp) - 1


@intrinsic
def nearest_power(_: Any, vec: Any) -> Any:
    """The nearest whole number k, and 2**k, which must be in the range of normal floats."""
    whole, fraction, bias = _layout(vec)
    pair = types.UniTuple(vec, 2)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        # Adding this much rounds, and leaves k + bias in the lowest bits.
        shifter = values[0].type([1.5 * 2.0**fraction + bias] * vec.lanes)
        shifted = builder.fadd(values[0], shifter, flags=("contract",))
        power = builder.shl(builder.bitcast(shifted, whole(0).type), whole(fraction))
        parts = [builder.fsub(shifted, shifter), builder.bitcast(power, shifted.type)]
        return context.make_tuple(builder, pair, parts)

    return pair(vec), emit


@intrinsic
def exponent(_: Any, vec: Any) -> Any:
    """The floor of the base-2 logarithm of positive, normal numbers."""
    whole, fraction, bias = _layout(vec)

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        biased = builder.lshr(builder.bitcast(values[0], whole(0).type), whole(fraction))
        return builder.sitofp(builder.sub(biased, whole(bias)), values[0].type)

    return vec(vec), emit
