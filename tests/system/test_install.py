"""What `cmake --install` gives, used from another prefix than it was installed to."""

import os
from pathlib import Path

import pytest
from harness import BUILD, run

pytestmark = pytest.mark.unsanitized

TRACED = "#include <weft/trace.h>\nint main(void) { WEFT_EVENT(hello, world, (answer, 42)); }\n"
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
