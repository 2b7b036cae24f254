"""Installs the package as users do, outside the checkout and with no index."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pytest
from audit import CHECKOUT, effects, transcript

# With no index, the build takes hatchling from the environment of these tests.
OFFLINE = ["--quiet", "--no-index", "--no-build-isolation", "--no-cache-dir"]
LIBRARIES = {"PYTHONPATH": sysconfig.get_path("purelib")}


def pip(python, *args, **env):
    command = [sys.executable, "-m", "pip", f"--python={python}", *args, *OFFLINE]
    subprocess.run(command, check=True, env={**os.environ, "PYTHONPATH": "", **env})


def from_wheel(python, folder):
    source = CHECKOUT / "cmd" / "python"
    pip(sys.executable, "wheel", f"--wheel-dir={folder}", source)
    (wheel,) = folder.glob("*.whl")
    assert "-py3-none-" in wheel.name and not wheel.name.endswith("-any.whl")
    with zipfile.ZipFile(wheel) as files:
        assert any(name.endswith("NOTICES.txt") for name in files.namelist())
    # There is no Go on this path.
    pip(python, "install", wheel, PATH=str(python.parent))


def from_git(python, folder):
    # A repository of the files as they are now, committed or not.
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=CHECKOUT, text=True).split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    author = "-c", "user.name=test", "-c", "user.email=test@example.com"
    for step in ["init", "-q"], ["add", "."], ["commit", "-qm", "Test"]:
        subprocess.run(["git", *author, *step], cwd=folder, check=True)
    pip(
        python, "install", f"git+{folder.as_uri()}#subdirectory=cmd/python", **LIBRARIES
    )


@pytest.mark.parametrize("install", [from_wheel, from_git])
def test_a_fresh_install_runs_the_readme(install, sandbox, tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    python = tmp_path / "venv" / "bin" / "python"
    (tmp_path / "source").mkdir()
    install(python, tmp_path / "source")
    shutil.rmtree(tmp_path / "source")

    def example(page, index=0):
        text = (CHECKOUT / page).read_text()
        return re.findall(r"```python\n(.*?)```", text, re.DOTALL)[index]

    # The package finds its own binary, also where its environment is not activated.
    bare = {**os.environ, "PYTHONPATH": "", "PATH": str(tmp_path)}
    with subprocess.Popen(
        [python, "-c", example("README.md")], cwd=tmp_path, env=bare
    ) as host:
        sandbox.run("await", "--approvals=1", "--timeout=1m")
        sandbox.run("approve", "--all")
    assert host.returncode == 0
    assert effects(sandbox) == ["order_refund"]
    assert transcript(sandbox) == [
        "Refund order A-1001",
        "Refunded 12.50.",
        "completed",
    ]

    active = {**bare, "PATH": str(python.parent)}
    version = subprocess.check_output(
        ["bailinghub", "version", "--get=version"], env=active, text=True
    )
    assert list(
        (tmp_path / "venv").rglob(f"bailinghub_cli-{version.strip()}.dist-info")
    )

    # pytest finds the fixture by itself, and it ignores the developer's own store.
    (tmp_path / "test_host.py").write_text(example("docs/python.md", -1))
    own = {"BAILINGHUB_HOME": str(tmp_path / "own"), "BAILINGHUB_STORE": "not a store"}
    subprocess.run(
        [python, "-m", "pytest", "-q", "test_host.py"],
        cwd=tmp_path,
        env=bare | LIBRARIES | own,
        check=True,
    )
    assert not (tmp_path / "own").exists()
