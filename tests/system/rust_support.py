"""Builds Rust programs with Debian's toolchain."""

import functools
from pathlib import Path

from harness import BUILD, SOURCE, run, skip_outside_ci


def cargo(*arguments, env=None):
    if not Path("/usr/bin/cargo").exists() or not list(
        Path("/usr/share/cargo/registry").glob("tracing-subscriber-*")
    ):
        skip_outside_ci("Debian's cargo or librust-tracing-subscriber-dev is not installed")
    return run(
        SOURCE / "scripts/cargo", *arguments, env={"WEFT_BUILD": str(BUILD), **(env or {})}, timeout=900
    )


@functools.cache
def build_programs():
    cargo("build", "--manifest-path", SOURCE / "tests/programs/rust/Cargo.toml")


def rust_program(name):
    build_programs()
    return BUILD / "rust/debug" / name


def write_project(source, dependency):
    """A user's project in the current folder. `dependency` says where it gets the crate `weft`."""
    Path("src").mkdir()
    Path("src/main.rs").write_text(source)
    package = '[package]\nname = "user"\nversion = "0.1.0"\nedition = "2021"\n[workspace]\n'
    Path("Cargo.toml").write_text(f"{package}[dependencies]\nweft = {{ {dependency} }}\n")
