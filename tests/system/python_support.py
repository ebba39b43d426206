"""For the tests of the Python module."""

import sys
import textwrap

from harness import BUILD, is_sanitized, run, skip_outside_ci

PACKAGES = BUILD / "python"


def require_module():
    if not list(PACKAGES.glob("weft/_native*.so")):
        skip_outside_ci("the module was not built: pybind11 is missing")


def environment():
    """Python's own checks of memory are on, and the sanitizers' too if the module was built with them."""
    require_module()
    variables = {"PYTHONPATH": str(PACKAGES), "PYTHONDEVMODE": "1"}
    if is_sanitized():
        runtime = run("clang-19", "-print-file-name=libclang_rt.asan-x86_64.so").stdout.strip()
        variables |= {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0", "PYTHONMALLOC": "malloc"}
    return variables


def python(script, *arguments, **options):
    """Runs a script in an interpreter of its own, with `weft` and a plain `raises` at hand."""
    prelude = """
        import contextlib, sys, weft
        @contextlib.contextmanager
        def raises(kind, words=""):
            try:
                yield
            except kind as error:
                assert words in str(error), error
            else:
                raise AssertionError(f"no {kind}")
    """
    text = textwrap.dedent(prelude) + textwrap.dedent(script)
    return run(sys.executable, "-c", text, *arguments, env=environment(), **options)
