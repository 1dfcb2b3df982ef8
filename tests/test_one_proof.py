"""Only `prove_pass` grants `works`. All other code may compare with that word, and hand it on."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def grants(source):
    """The functions in which the word is a value that could become a status."""
    tree = ast.parse(source)
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}

    def only_reads(node):
        parent = parents[node]
        if isinstance(parent, (ast.Tuple, ast.Set)):
            return only_reads(parent)
        if isinstance(parent, ast.Call):
            return ast.unparse(parent.func).endswith((".get", ".index", "frozenset"))
        is_key = isinstance(parent, ast.Dict) and node in parent.keys
        return is_key or isinstance(parent, ast.Compare) or node is getattr(parent, "slice", None)

    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and node.value == "works" and not only_reads(node):
            owner = node
            while not isinstance(owner, (ast.FunctionDef, ast.Module)):
                owner = parents[owner]
            yield getattr(owner, "name", "")


def test_one_function_grants_works():
    files = [file for folder in ("plugin", "matrix") for file in (ROOT / folder).rglob("*.py")]
    found = [(file.name, name) for file in files for name in grants(file.read_bytes())]
    assert found == [("passes.py", "prove_pass")]


@pytest.mark.parametrize(
    "source", ["def f(): return 'works'", "Cell('works')", "{'passed': 'works'}", "seen.status = 'works'"]
)
def test_another_would_be_found(source):
    assert len(list(grants(source))) == 1
