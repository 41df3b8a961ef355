import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "reelgraph"
LAYERS = ["runtime", "config", "mappers", "readers", "graph", "gl", "models", "calculators", "jobs", "cli"]


def imported_layers(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [f"{start}{alias.name}".split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "reelgraph")


def test_a_layer_imports_only_from_those_before_it():
    wrong = [
        f"{file.relative_to(PACKAGE)} imports {other}"
        for place, layer in enumerate(LAYERS)
        for file in [*PACKAGE.glob(f"{layer}/**/*.py"), *PACKAGE.glob(f"{layer}.py")]
        for other in imported_layers(file)
        if other not in LAYERS[: place + 1] or (layer == "graph" and other in ("mappers", "readers"))
    ]
    assert wrong == []
    assert {path.stem for path in PACKAGE.glob("[a-z]*") if path.stem != "py"} == set(LAYERS)
