"""Packaging that pyproject.toml cannot say: the top-level configs/ folder ships as reelgraph/configs."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["reelgraph", "reelgraph.*"]), "reelgraph.configs"],
    package_dir={"reelgraph.configs": "configs"},
    package_data={
        "reelgraph": ["py.typed", "*.pyi", "**/*.glsl"],
        "reelgraph.configs": ["*.yaml"],
        "reelgraph.jobs": ["report.html", "report.css", "report.js"],
        "reelgraph.models": ["*.txt"],
    },
)
