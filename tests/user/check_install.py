"""Install the package outside the checkout, and run the example and the docs' code against it.

    python tests/user/check_install.py [--fresh] [PAGE.md ...]

It installs twice: from a wheel built here, and from this repository's git URL, which has what is
committed. It needs a package index. The dependencies are those of the running Python; with
--fresh, pip installs them anew, which also shows that every one of them is declared.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PIP = ["python", "-m", "pip", "install", "--quiet"]
PAGES = [ROOT / "README.md", ROOT / "docs/guide.md", ROOT / "docs/rules.md"]


def run(*command, folder, environment):
    print("$", *command, flush=True)
    path = f"{environment / 'bin'}{os.pathsep}{os.environ['PATH']}"
    variables = {**os.environ, "PATH": path, "PYTHONPATH": "", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    subprocess.run(command, cwd=folder, env=variables, check=True)


def install(source, environment, fresh):
    venv.create(environment, with_pip=True)
    place = {"folder": environment, "environment": environment}
    run(*PIP, *([] if fresh else ["--no-deps"]), source, **place)
    if not fresh:
        # A plain path: the .pth files there, and so an editable install, stay out of sight.
        (packages,) = environment.glob("lib/python*/site-packages")
        (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    check = "import sys, expect_recourse as er; assert er.__file__.startswith(sys.prefix)"
    run("python", "-c", check, **place)


def run_page(page, **place):
    """Its Python blocks as one program, then each of its shell commands that calls ours."""
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    program = place["folder"] / f"page_{page.stem}.py"
    program.write_text("\n".join(code for kind, code in blocks if kind == "python"), "utf-8")
    run("python", program.name, **place)
    shell = "\n".join(code for kind, code in blocks if kind in ("sh", "bash", "shell"))
    for line in shell.replace("\\\n", " ").splitlines():
        if line.startswith("expect-recourse "):
            run("sh", "-c", line, **place)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, default=PAGES)
    parser.add_argument("--fresh", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", scratch, ROOT]
        subprocess.run(build, check=True)
        (wheel,) = scratch.glob("*.whl")
        work = scratch / "work"
        shutil.copytree(ROOT / "examples", work / "examples")
        for label, source in (("git", f"git+{ROOT.as_uri()}"), ("wheel", str(wheel))):
            place = {"folder": work, "environment": scratch / label}
            install(source, scratch / label, options.fresh)
            (work / "credit/plans.html").unlink(missing_ok=True)
            run("python", "examples/credit.py", **place)
            assert "works at least" in (work / "credit/plans.html").read_text(encoding="utf-8")
        run("python", "examples/german.py", **place)
        assert "the monthly instalment" in (work / "german/plans.html").read_text(encoding="utf-8")
        # The guide audits dice-ml, which asks for large packages that its `random` does not use.
        run(*PIP, "--no-deps", "dice-ml==0.12", **place)
        run(*PIP, "--no-warn-conflicts", "raiutils", "tqdm", "jsonschema", **place)
        for page in options.pages:
            run_page(page, **place)
    print("The example and the docs' code run from an installed package.")


if __name__ == "__main__":
    main()
