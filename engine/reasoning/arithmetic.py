"""Exact arithmetic on expressions that a model or a user wrote. Nothing is executed."""

import ast
import operator
from collections.abc import Callable
from decimal import Decimal

MAX_EXPRESSION_CHARS = 300

_OPERATIONS: dict[type[ast.operator], Callable[[Decimal, Decimal], Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def calculate(expression: str) -> Decimal:
    """The value of numbers joined by + - * / and brackets. Raises ValueError for anything else."""
    if len(expression) > MAX_EXPRESSION_CHARS:
        raise ValueError(f"an expression may have {MAX_EXPRESSION_CHARS} characters at most")
    if "#" in expression:  # Python would take the rest for a comment.
        raise ValueError(f"cannot calculate {expression!r}")
    try:
        result = _value(ast.parse(expression.strip(), mode="eval").body)
    except (SyntaxError, ArithmeticError, MemoryError, RecursionError) as error:
        raise ValueError(f"cannot calculate {expression!r}") from error
    if not result.is_finite() or abs(result) >= 10**21:
        raise ValueError(f"the result of {expression!r} is too large")
    return result or Decimal(0)  # A zero keeps its sign and exponent otherwise.


def _value(node: ast.expr) -> Decimal:
    match node:
        case ast.Constant(value=number) if type(number) in (int, float):
            return Decimal(str(number))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_value(operand)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATIONS:
            return _OPERATIONS[type(op)](_value(left), _value(right))
    raise ValueError("only numbers, + - * / and brackets can be calculated")
