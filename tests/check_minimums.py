"""Run the tests with the oldest release of each dependency that pyproject.toml allows.

    python tests/check_minimums.py

It needs a package index, and on Linux 6 GB for torch. The environment stays in .venv-minimums.
"""

import os
import subprocess
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv-minimums"
FOR_TESTS = ("pytest", "pytest-xdist", "hypothesis", "cvxpy", "lightgbm", "xgboost", "openpyxl")


def python(*arguments):
    variables = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run(
        [ENVIRONMENT / "bin/python", "-m", *arguments], cwd=ROOT, env=variables, check=True
    )


project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
declared = [*project["dependencies"], *project["optional-dependencies"]["pipeline"]]
oldest = [requirement.replace(">=", "==") for requirement in declared]
venv.create(ENVIRONMENT, with_pip=True)
python("pip", "install", "--quiet", *oldest, *FOR_TESTS, "--editable", ".")
python("pytest", "--numprocesses=2", "--quiet")
