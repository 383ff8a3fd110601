"""Where the worked examples put their figures."""

from pathlib import Path


def figure_path(name: str) -> Path:
    """``ozgym-output/<name>.png`` under the current folder, announced on the way."""
    path = Path("ozgym-output") / f"{name}.png"
    path.parent.mkdir(exist_ok=True)
    print(f"Figure: {path}")
    return path
