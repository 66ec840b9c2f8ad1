import ast
import tomllib

from support import ROOT

LAYERS = [
    "cli",
    "flows",
    "tasks",
    "web",
    "engine",
    "reports",
    "models",
    "sources",
    "sinks",
    "storage",
    "learners",
    "core",
]
FILES = [path.relative_to(ROOT) for layer in LAYERS for path in (ROOT / layer).rglob("*.py")]


def imports(path):
    """The layers and outside packages that a file imports."""
    for node in ast.walk(ast.parse((ROOT / path).read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level in (0, len(path.parts)):
            yield node.module.split(".")[0]


def test_imports_point_down_and_only_flows_and_tasks_use_prefect():
    pairs = {(path.parts[0], name) for path in FILES for name in imports(path)}
    assert ("tasks", "models") in pairs
    assert [(a, b) for a, b in pairs if b in LAYERS and LAYERS.index(b) < LAYERS.index(a)] == []
    assert {layer for layer, name in pairs if name == "prefect"} == {"flows", "tasks"}


def test_every_layer_is_installed():
    installed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    assert {f"headrace.{layer}": layer for layer in LAYERS}.items() <= installed[
        "package-dir"
    ].items()
