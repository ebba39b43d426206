"""What `cmake --install` gives, used from another prefix than it was installed to; and weft as a subproject."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, events, run, weft
from python_support import require_module
from rust_support import cargo, write_project

pytestmark = pytest.mark.unsanitized

TRACED = "#include <weft/define.h>\n#include <weft/trace.h>\nint main(void) { WEFT_EVENT(hello, world, (answer, 42)); }\n"
TRACED_RUST = "fn main() { weft::event!(hello, world, answer = 42); }"
READER = """#include <cstdio>
#include <weft/reader.hpp>
int main() {
  auto reader = weft::Reader::open({"weft.trace"});
  const auto answer = reader.field("hello:world", "answer");
  reader.follow("hello:world", [&](const weft::Event& event) { std::printf("%ld", event.get<int64_t>(answer)); });
  reader.iterate();
}
"""
PROJECT = """cmake_minimum_required(VERSION 3.25)
project(user C CXX)
find_package(weft REQUIRED)
add_executable(traced traced.c)
target_link_libraries(traced weft::trace)
add_executable(reader reader.cpp)
target_link_libraries(reader weft::weft)
"""
BUILDS = {
    "pkg-config": "gcc traced.c $(pkg-config --cflags --libs weft-trace) -o traced && "
    "g++ -std=c++20 reader.cpp $(pkg-config --cflags --libs weft) -o reader",
    "cmake": "cmake -G Ninja . && ninja",
}


@pytest.mark.parametrize("way", BUILDS)
def test_another_project_builds_against_the_installed_files(way):
    run("cmake", "--install", BUILD, "--prefix", "first")
    prefix = Path("first").rename("moved").resolve()
    for name, text in {"traced.c": TRACED, "reader.cpp": READER, "CMakeLists.txt": PROJECT}.items():
        Path(name).write_text(text)
    packages = os.pathsep.join(str(path.parent) for path in prefix.rglob("weft-trace.pc"))
    run("sh", "-c", BUILDS[way], env={"PKG_CONFIG_PATH": packages, "CMAKE_PREFIX_PATH": str(prefix)})
    run(prefix / "bin/weft", "record", "--", "./traced")
    assert run("./reader").stdout == "42"


def test_a_rust_project_builds_against_the_installed_crate():
    run("cmake", "--install", BUILD, "--prefix", "first")
    prefix = Path("first").rename("moved").resolve()
    assert (prefix / "share/weft/rust/weft-tracing/src/lib.rs").exists()
    write_project(TRACED_RUST, f'path = "{prefix}/share/weft/rust/weft"')
    packages = str(next(prefix.rglob("weft-trace.pc")).parent)
    cargo("build", "--target-dir", "target", env={"WEFT_LIB_DIR": "", "PKG_CONFIG_PATH": packages})
    weft("record", "--", "target/debug/user")
    assert [event["fields"] for event in events()] == [{"answer": 42}]


def test_a_rust_project_builds_the_library_from_the_source():
    write_project(TRACED_RUST, f'path = "{SOURCE}/rust/weft"')
    cached = {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache"}
    cargo("build", "--release", "--target-dir", "target", env={"WEFT_LIB_DIR": "", **cached})
    weft("record", "--", "target/release/user")
    assert [event["fields"] for event in events()] == [{"answer": 42}]


def test_the_installed_module_needs_no_other_file_of_weft():
    require_module()
    run("cmake", "--install", BUILD, "--prefix", "prefix", "--component", "python")
    (package,) = Path("prefix").rglob("weft")
    run(
        sys.executable,
        "-c",
        "from weft import *; span('a:b')(print)",
        env={"PYTHONPATH": str(package.parent)},
    )
    for name in ("_native", "_tracing"):
        (module,) = package.glob(f"{name}*.so")
        assert "libweft" not in run("readelf", "-d", module).stdout
        exported = run("nm", "-D", "--defined-only", "--format=just-symbols", module).stdout.split()
        assert exported == [f"PyInit_{name}"]


def test_the_library_has_a_soname_and_exports_only_what_the_headers_declare():
    library = BUILD / "lib/libweft.so"
    assert "soname: [libweft.so.0]" in run("readelf", "-d", library).stdout
    headers = "".join(path.read_text() for path in (SOURCE / "include/weft").glob("*.h*"))
    declared = set(re.findall(r"(~?\w+=?)\(", headers))
    classes = {"detail", *re.findall(r"(?:class|struct) WEFT_API (\w+)", headers)}
    exported = run("nm", "-DC", "--defined-only", "--format=just-symbols", library).stdout.splitlines()
    assert {"weft_open", "weft::Reader::rewind()"} <= set(exported)
    for symbol in exported:
        if not symbol.endswith(" for weft::Error"):
            *scopes, name = re.split(r"[(\[]", symbol)[0].split("::")
            assert name in declared and set(scopes[1:]) <= classes and scopes[:1] in ([], ["weft"]), symbol
    assert set(re.findall(r"WEFT_API [^(;]*?(weft_\w+)\(", headers)) == {
        symbol for symbol in exported if symbol.startswith("weft_")
    }


def test_a_c_project_fetches_the_tracepoint_library_and_nothing_else():
    """The project is the one in the manual. It has tests of its own, which must not turn weft's on."""
    if not (SOURCE / ".git").exists():
        pytest.skip("the source is not a git checkout")
    for name in run("git", "-C", SOURCE, "ls-files", "-co", "--exclude-standard").stdout.splitlines():
        if (SOURCE / name).exists():
            Path("origin", name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SOURCE / name, Path("origin", name))
    commit = "git init -qb main && git add . && git -c user.name=test -c user.email=test commit -qm test"
    run("sh", "-c", commit, cwd="origin", env={"GIT_CONFIG_GLOBAL": os.devnull})

    manual = (SOURCE / "docs/installing.md").read_text()
    lines = re.search(r"```cmake\n(include\(FetchContent.*?)```", manual, re.DOTALL)[1]
    start = "cmake_minimum_required(VERSION 3.25)\nproject(user C)\ninclude(CTest)\nadd_executable(server server.c)\n"
    Path("CMakeLists.txt").write_text(
        start + lines.replace("WEFT_GIT_URL", Path("origin").resolve().as_uri())
    )
    Path("server.c").write_text(TRACED)
    run("cmake", "-G", "Ninja", "-B", "build", "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache")
    run("ninja", "-C", "build", env={"CCACHE_BASEDIR": os.getcwd()}, timeout=600)
    assert not re.findall(
        r"(?m)^\w+_DIR:PATH=.*|^PKG_CONFIG\w+",
        re.sub(r"(?m)^FETCHCONTENT.*", "", Path("build/CMakeCache.txt").read_text()),
    )
    needed = re.findall(r"Shared library: \[(.*)\]", run("readelf", "-d", "build/server").stdout)
    assert set(needed) <= {"libc.so.6", "ld-linux-x86-64.so.2"}
    weft("record", "--", "build/server")
    assert [event["fields"] for event in events()] == [{"answer": 42}]


def test_the_source_distribution_configures_the_command_without_pybind11():
    backend = {"PYTHONPATH": str(SOURCE / "python/backend")}
    archive = run(sys.executable, "-c", "import weft_backend as b; print(b.build_sdist('.'))", env=backend)
    run("tar", "-xf", archive.stdout.strip(), "--strip-components=1")
    options = ["-G", "Ninja", "-B", "b", "-DBUILD_TESTING=OFF", "-DCMAKE_DISABLE_FIND_PACKAGE_pybind11=ON"]
    assert "The Python module is left out" in run("cmake", *options).stdout
    targets = run("ninja", "-C", "b", "-t", "targets", "all").stdout
    assert "bin/weft:" in targets and "_native" not in targets
    assert "pybind11" in run("cmake", *options, "-DWEFT_BUILD_PYTHON=ON", status=1).stderr


def test_the_packages_have_the_version_of_the_command():
    version = weft("--version").stdout.split()[1]
    assert (SOURCE / "debian/changelog").read_text().startswith(f"weft ({version})")
    assert f"\nVersion: {version}\n" in (SOURCE / "packaging/weft.spec").read_text()
    for crate in ("weft", "weft-tracing"):
        assert f'\nversion = "{version}"\n' in (SOURCE / "rust" / crate / "Cargo.toml").read_text()
