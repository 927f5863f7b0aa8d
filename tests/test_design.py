"""The rules of docs/architecture.md that `lint-imports` cannot check."""

import ast
from pathlib import Path

import pytest

import avec_compare
from avec_compare.kinds import PREDICTION_TYPES
from avec_compare.tasks import TASKS

PACKAGE = Path(avec_compare.__file__).parent
TYPE_NAMES = {kind.__name__ for kind in PREDICTION_TYPES.values()}


def find_compared_operands(source):
    """Yield every string and name that a comparison, `isinstance` or `match` has as an operand."""
    for node in ast.walk(ast.parse(source)):
        operands = []
        if isinstance(node, ast.Compare):
            operands = [node.left, *node.comparators]
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "issubclass"):
            operands = node.args[1:]
        elif isinstance(node, ast.match_case):
            operands = list(ast.walk(node.pattern))
        while operands:
            operand = operands.pop()
            operands += getattr(operand, "elts", [])
            operands += [operand.left, operand.right] if isinstance(operand, ast.BinOp) else []
            if isinstance(operand, ast.Constant | ast.Name):
                yield ast.unparse(operand)


def find_violations(forbidden_operands, allowed_package):
    return {
        f"{path.relative_to(PACKAGE)}: {operand}"
        for path in PACKAGE.rglob("*.py")
        if path.parent.name != allowed_package and path.parent.parent.name != allowed_package
        for operand in find_compared_operands(path.read_text(encoding="utf-8"))
        if operand in forbidden_operands
    }


@pytest.mark.parametrize(
    "source",
    ["task == 'ces'", "task in ('x', 'ces')", "isinstance(x, int | Contours)", "k is Contours"],
)
def test_find_compared_operands_sees_each_form_of_comparison(source):
    assert {"'ces'", "Contours"} & set(find_compared_operands(source))


def test_task_names_are_compared_only_in_tasks():
    assert not find_violations(
        {repr(name) for name in TASKS if name not in PREDICTION_TYPES}, "tasks"
    )


def test_prediction_types_are_compared_only_in_kinds():
    assert not find_violations(TYPE_NAMES | {*map(repr, PREDICTION_TYPES)}, "kinds")
