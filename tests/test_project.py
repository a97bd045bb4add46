import ast
import re
import subprocess
import sys

import pytest

from tests.support import ROOT

LAYERS = ["_release", "errors", "files", "compiled", "examples", "transport", "nn", "model", "perceptual"]
LAYERS += ["weights", "media", "stylizer", "training", "evaluation", "app"]


def test_imports_point_one_way():
    for path in (ROOT / "epsam_jax").glob("*/**/*.py"):
        layer = path.relative_to(ROOT).parts[1]
        imports = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        for name in (f"{node.module}.{alias.name}" for node in imports for alias in node.names):
            if name.startswith("epsam_jax."):
                assert LAYERS.index(name.split(".")[1]) <= LAYERS.index(layer), f"{path} imports {name}"


def test_importing_loads_nothing_heavy_and_changes_no_setting():
    script = """
import os, sys, jax
before = dict(jax.config.values), dict(os.environ)
import epsam_jax
assert before == ({name: jax.config.values[name] for name in before[0]}, dict(os.environ))
heavy = {"optax", "orbax.checkpoint", "grain", "gradio", "torch", "av", "cv2", "matplotlib", "huggingface_hub"}
assert not heavy & set(sys.modules), heavy & set(sys.modules)
assert not jax._src.xla_bridge.backends_are_initialized()
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_api_pages_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks, namespace = (
        re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.S),
        {"__name__": __name__},
    )
    for block in blocks:
        exec(block, namespace)
    assert len(blocks) >= 4 and (tmp_path / "painted.png").exists()


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
