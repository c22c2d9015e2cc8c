"""SIMD vectors of sixteen float32 or int32 numbers, or of four doubles, for loops that Numba cannot
vectorise.

Floats take + - * /, > and >=; integers + & and >=; doubles + and *. LLVM maps them to the CPU's own
registers.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
DOUBLES_WIDTH = 4
type Vector = Any


class _Vector(types.Type):  # type: ignore[misc]
    """Of numbers, or of the truth values that comparing them gives."""


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _LAYOUTS[kind])


_NUMBERS, _INTEGERS = _Vector("float32 vector"), _Vector("int32 vector")
_DOUBLES, _TRUTHS = _Vector("float64 vector"), _Vector("boolean vector")
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)
_LAYOUTS = {
    _NUMBERS: _FLOATS,
    _INTEGERS: _INTS,
    _DOUBLES: ir.VectorType(ir.DoubleType(), DOUBLES_WIDTH),
    _TRUTHS: ir.VectorType(ir.IntType(1), WIDTH),
}
_KINDS = {types.float32: _NUMBERS, types.int32: _INTEGERS, types.float64: _DOUBLES}
register_model(_Vector)(_VectorModel)


def _instruction(signature: Any, emit: Callable[..., Any]) -> Any:
    """`emit` takes LLVM's builder and the arguments."""
    return signature, lambda context, builder, _, arguments: emit(builder, *arguments)


def _primitive(typing: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(typing))


def _address(context: Any, builder: Any, array: Any, arguments: Any, of: Any) -> Any:
    """A pointer of the type `of`. The first two arguments are an array and an index."""
    data = context.make_array(array)(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), of.as_pointer())


@_primitive
def load(_: Any, array: Any, start: Any) -> Any:
    """From a contiguous array, which must reach a vector's width past the start."""
    kind = _KINDS[array.dtype]

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments, _LAYOUTS[kind]), align=4)

    return kind(array, types.intp), emit


@_primitive
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    kind = _KINDS[array.dtype]

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        address = _address(context, builder, array, arguments, _LAYOUTS[kind])
        builder.store(arguments[2], address, align=4)

    return types.void(array, types.intp, kind), emit


@_primitive
def load_pairs(_: Any, array: Any, start: Any) -> Any:
    """From WIDTH pairs of numbers: a vector of the first of each, and one of the second."""
    result = types.UniTuple(_NUMBERS, 2)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        double = ir.VectorType(ir.FloatType(), 2 * WIDTH)
        pairs = builder.load(_address(context, builder, array, arguments, double), align=4)
        mask = ir.VectorType(ir.IntType(32), WIDTH)
        masks = (mask(list(range(member, 2 * WIDTH, 2))) for member in (0, 1))
        halves = [builder.shuffle_vector(pairs, pairs, each) for each in masks]
        return context.make_tuple(builder, result, halves)

    return result(array, types.intp), emit


@_primitive
def store_pairs(_: Any, array: Any, start: Any, firsts: Any, seconds: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        order = [place // 2 + WIDTH * (place % 2) for place in range(2 * WIDTH)]
        mask = ir.VectorType(ir.IntType(32), 2 * WIDTH)(order)
        pairs = builder.shuffle_vector(*arguments[2:], mask)
        builder.store(pairs, _address(context, builder, array, arguments, pairs.type), align=4)

    return types.void(array, types.intp, _NUMBERS, _NUMBERS), emit


@_primitive
def load_bytes(_: Any, array: Any, start: Any) -> Any:
    """As `load`, from an array of uint8."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, arguments, ir.VectorType(ir.IntType(8), WIDTH))
        return builder.uitofp(builder.load(address, align=1), _FLOATS)

    return _NUMBERS(array, types.intp), emit


@_primitive
def add_to_pair(_: Any, array: Any, start: Any, first: Any, second: Any) -> Any:
    """Adds to two neighbouring numbers with one instruction."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        kind = ir.VectorType(context.get_value_type(array.dtype), 2)
        pair = kind(None)
        for position, number in enumerate(arguments[2:]):
            pair = builder.insert_element(pair, number, ir.IntType(32)(position))
        address = _address(context, builder, array, arguments, kind)
        builder.store(builder.fadd(builder.load(address, align=4), pair), address, align=4)

    return types.void(array, types.uintp, array.dtype, array.dtype), emit


@_primitive
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Starts to bring an element into the cache. `index` counts from the array's first."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        address, flag = _address(context, builder, array, arguments, ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, in_every_level, as_data = flag(0), flag(3), flag(1)
        builder.call(function, [address, for_reading, in_every_level, as_data])

    return types.void(array, types.uintp), emit


def _broadcast(builder: Any, value: Any, width: int = WIDTH) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, width)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), width)(None))


@_primitive
def fill(_: Any, number: Any) -> Any:
    return _instruction(_NUMBERS(types.float32), _broadcast)


@_primitive
def fill_integers(_: Any, number: Any) -> Any:
    return _instruction(_INTEGERS(types.int32), _broadcast)


@_primitive
def fill_doubles(_: Any, number: Any) -> Any:
    return _instruction(_DOUBLES(types.float64), partial(_broadcast, width=DOUBLES_WIDTH))


@_primitive
def sum_doubles(_: Any, vector: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        a, b, c, d = (builder.extract_element(value, ir.IntType(32)(lane)) for lane in range(4))
        return builder.fadd(builder.fadd(a, c), builder.fadd(b, d))

    return _instruction(types.float64(_DOUBLES), emit)


@_primitive
def as_floats(_: Any, integers: Any) -> Any:
    return _instruction(_NUMBERS(_INTEGERS), lambda builder, value: builder.sitofp(value, _FLOATS))


@_primitive
def where(_: Any, truths: Any, chosen: Any, otherwise: Any) -> Any:
    return _instruction(chosen(_TRUTHS, chosen, chosen), ir.IRBuilder.select)


@_primitive
def choose(_: Any, truth: Any, chosen: Any, otherwise: Any) -> Any:
    """Between two scalars, without the branch that LLVM might otherwise prefer."""

    def emit(builder: Any, *arguments: Any) -> Any:
        selected = builder.select(*arguments)
        selected.set_metadata("unpredictable", builder.module.add_metadata([]))
        return selected

    return _instruction(chosen(types.boolean, chosen, chosen), emit)


@_primitive
def greater_bits(_: Any, array: Any, start: Any, threshold: Any, if_nan: Any) -> Any:
    """A bit for each of WIDTH doubles: whether it is over the threshold, and `if_nan` for NaN."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        doubles = ir.VectorType(ir.DoubleType(), WIDTH)
        values = builder.load(_address(context, builder, array, arguments, doubles), align=8)
        limit = _broadcast(builder, arguments[2])
        each = (test(">", values, limit) for test in (builder.fcmp_unordered, builder.fcmp_ordered))
        bits = builder.bitcast(builder.select(arguments[3], *each), ir.IntType(WIDTH))
        return builder.zext(bits, ir.IntType(64))

    return types.uint64(array, types.uintp, types.float64, types.boolean), emit


@_primitive
def largest(_: Any, vector: Any) -> Any:
    """The largest of the numbers. If any is NaN, the result is undefined."""

    def emit(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [_FLOATS])
        name = f"llvm.vector.reduce.fmax.v{WIDTH}f32"
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(reduce, [value], fastmath=("nnan", "nsz"))

    return _instruction(types.float32(_NUMBERS), emit)


def _define(symbol: Callable[..., Any], emitters: dict[_Vector, Callable[..., Any]]) -> None:
    """An operator on two vectors of one kind."""

    def typer(a: Any, b: Any) -> Any:
        if a != b or a not in emitters:
            return None
        return (_TRUTHS if symbol in (operator.gt, operator.ge) else a)(a, b)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emitters[signature.args[0]](builder, *arguments)

    type_callable(symbol)(lambda _: typer)
    lower_builtin(symbol, _Vector, _Vector)(lower)


_define(
    operator.add,
    {_NUMBERS: ir.IRBuilder.fadd, _DOUBLES: ir.IRBuilder.fadd, _INTEGERS: ir.IRBuilder.add},
)
_define(operator.sub, {_NUMBERS: ir.IRBuilder.fsub})
_define(operator.mul, {_NUMBERS: ir.IRBuilder.fmul, _DOUBLES: ir.IRBuilder.fmul})
_define(operator.truediv, {_NUMBERS: ir.IRBuilder.fdiv})
_define(operator.and_, {_INTEGERS: ir.IRBuilder.and_})
_define(operator.gt, {_NUMBERS: lambda builder, a, b: builder.fcmp_ordered(">", a, b)})
_define(
    operator.ge,
    {
        _NUMBERS: lambda builder, a, b: builder.fcmp_ordered(">=", a, b),
        _INTEGERS: lambda builder, a, b: builder.icmp_signed(">=", a, b),
    },
)
