"""Builds weft's wheel for pip with CMake. It needs no package from a registry.

CMAKE_ARGS holds more arguments for CMake. The setting `prebuilt=FOLDER` takes the module from a build that
has been made already, for the same Python.
"""

import base64
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
SDIST_PARTS = "CHANGELOG.md CMakeLists.txt LICENSE README.md pyproject.toml cmake docs examples include packaging python rust/weft rust/weft-tracing src".split()
VERSION = re.findall(r"project\(weft VERSION (\S+)", (SOURCE / "CMakeLists.txt").read_text())[0]


def _metadata() -> str:
    project = tomllib.loads((SOURCE / "pyproject.toml").read_text())["project"]
    lines = [
        "Metadata-Version: 2.1",
        f"Name: {project['name']}",
        f"Version: {VERSION}",
        f"Summary: {project['description']}",
        f"License: {project['license']['text']}",
        f"Requires-Python: {project['requires-python']}",
        "Description-Content-Type: text/markdown",
    ]
    for extra, needs in project["optional-dependencies"].items():
        lines += [
            f"Provides-Extra: {extra}",
            *(f'Requires-Dist: {need}; extra == "{extra}"' for need in needs),
        ]
    return "\n".join([*lines, "", (SOURCE / project["readme"]).read_text()])


def _cmake(*arguments: str | Path) -> None:
    if shutil.which("cmake") is None or subprocess.run(["cmake", *arguments]).returncode != 0:
        sys.exit(
            "weft's module could not be built. It needs CMake, a C++20 compiler, pybind11 and some libraries; "
            "on Debian, 'scripts/setup python' in weft's source installs them."
        )


def _compile() -> Path:
    build = SOURCE / "build/wheel"
    settings = [f"-DPython3_EXECUTABLE={sys.executable}", "-DWEFT_BUILD_PYTHON=ON"]
    settings += ["-DBUILD_TESTING=OFF", "-DWEFT_BUILD_EXAMPLES=OFF"]
    _cmake("--fresh", "-S", SOURCE, "-B", build, *settings, *shlex.split(os.environ.get("CMAKE_ARGS", "")))
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    _cmake("--build", build, "--target", "weft_python", "--parallel", jobs)
    return build


def _package_files(build: Path) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as prefix:
        _cmake("--install", build, "--component", "python", "--prefix", prefix)
        modules = list(Path(prefix).rglob("_native" + sysconfig.get_config_var("EXT_SUFFIX")))
        if not modules:
            sys.exit(
                f"{build} has no module for {sys.executable}; build it for that Python, or leave out 'prebuilt'"
            )
        return {f"weft/{path.name}": path.read_bytes() for path in sorted(modules[0].parent.iterdir())}


def _record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def build_wheel(
    wheel_directory: str, config_settings: dict[str, str] | None = None, metadata_directory: str | None = None
) -> str:
    prebuilt = (config_settings or {}).get("prebuilt")
    files = _package_files(Path(prebuilt) if prebuilt else _compile())
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    tag = f"{python}-{python}{sys.abiflags}-{re.sub(r'[-.]', '_', sysconfig.get_platform())}"
    info = f"weft-{VERSION}.dist-info"
    files[f"{info}/LICENSE"] = (SOURCE / "LICENSE").read_bytes()
    files[f"{info}/METADATA"] = _metadata().encode()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: weft\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    record = "".join(_record_line(name, data) for name, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    wheel = f"weft-{VERSION}-{tag}.whl"
    with zipfile.ZipFile(Path(wheel_directory, wheel), "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return wheel


def build_sdist(sdist_directory: str, config_settings: dict[str, str] | None = None) -> str:
    top = f"weft-{VERSION}"
    with tarfile.open(Path(sdist_directory, f"{top}.tar.gz"), "w:gz") as archive:
        for part in SDIST_PARTS:
            archive.add(
                SOURCE / part, f"{top}/{part}", filter=lambda one: None if "__pycache__" in one.name else one
            )
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "PKG-INFO").write_text(_metadata())
            archive.add(Path(folder, "PKG-INFO"), f"{top}/PKG-INFO")
    return f"{top}.tar.gz"
