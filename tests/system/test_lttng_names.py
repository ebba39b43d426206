"""Names for the frames of LTTng's traces."""

import json
import re
import shutil
import struct
import sys
from pathlib import Path

import pytest
from ctf_traces import tsdl, write
from harness import SOURCE, events, require_tool, run, weft

sys.path.append(str(SOURCE / "bench"))
from lttng_session import lttng_daemon  # noqa: E402

PLUGIN = '#include <lttng/tracef.h>\nvoid in_plugin(void) { tracef("plugin"); }'
PROGRAM = """
#include <dlfcn.h>
#include <lttng/tracef.h>
void in_program(void) { tracef("program"); }
int main(void) {
  in_program();
  ((void (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW), "in_plugin"))();
}
"""


@pytest.fixture(scope="module", params=["-pie", "-no-pie"])
def recorded(request, tmp_path_factory):
    """A folder with the trace `ust` and its programs, which are no longer where they ran."""
    require_tool("lttng-sessiond")
    folder = tmp_path_factory.mktemp("lttng")
    with lttng_daemon() as daemon:
        for name, source, flags in (
            ("plugin.so", PLUGIN, ["-shared", "-fPIC"]),
            ("app", PROGRAM, [request.param]),
        ):
            run("gcc", "-g", *flags, "-xc", "-", "-llttng-ust", "-o", daemon.home / name, input=source)
            shutil.copy(daemon.home / name, folder)
        daemon.lttng(f"create --output {daemon.home}/ust")
        daemon.lttng(
            "enable-event -u lttng_ust_statedump:*,lttng_ust_dl:*,lttng_ust_lib:*,lttng_ust_tracef:*"
        )
        daemon.lttng("add-context -u -t procname -t vpid -t ip")
        daemon.lttng("start")
        daemon.run("env", "LTTNG_UST_REGISTER_TIMEOUT=-1", "LD_PRELOAD=liblttng-ust-dl.so", "./app")
        daemon.lttng("destroy")
        shutil.copytree(daemon.home / "ust", folder / "ust")
    return folder


def symbols(stack):
    return [frame["symbol"] for frame in stack]


def test_the_ip_of_a_tracepoint_is_named(recorded):
    arguments = ["-e", "lttng_ust_tracef", "--symbols", recorded]
    found = events(recorded / "ust", "--lines", *arguments)
    frames = [event["context"]["callstack_user"][0] for event in found]
    assert [(each["symbol"], each["module"], each["line"]) for each in frames] == [
        ("in_program", "app", 4),
        ("in_plugin", "plugin.so", 2),
    ]
    assert "in_plugin" in weft("profile", recorded / "ust", *arguments).stdout
    # Another build must give no names.
    run("gcc", "-xc", "-", "-llttng-ust", "-o", "app", input=PROGRAM)
    assert "in_program" not in weft("report", recorded / "ust", "--symbols", ".").stdout


def test_a_kernel_traces_stacks_are_named_from_the_state_dump_and_a_kallsyms(recorded):
    hit = events(recorded / "ust", "-e", "lttng_ust_tracef")[0]
    metadata = next(recorded.rglob("metadata")).read_bytes()
    boot = re.search(rb'clock \{.*?uuid = "(.*?)"', metadata, re.DOTALL)[1].decode()
    text = 0xFFFFFFFF81000000

    def kernel_trace(name, uuid):
        body = f"""
            env {{ tracer_name = "lttng-modules"; }};
            clock {{ name = monotonic; uuid = "{uuid}"; absolute = true; offset_s = {hit["ts"] // 10**9}; }};
            stream {{
                event.header := struct {{ integer {{ size = 64; map = clock.monotonic.value; }} timestamp; }};
                event.context := struct {{
                    u32 _pid; u32 __callstack_kernel_length; u64 _callstack_kernel[__callstack_kernel_length];
                    u32 __callstack_user_length; u64 _callstack_user[__callstack_user_length];
                }};
            }};
            event {{ name = "syscall_entry_write"; }};"""
        data = struct.pack(
            "<QIIQQIQ", 10**9, hit["pid"], 2, text + 0x110, text + 0x20, 1, hit["context"]["ip"]
        )
        return write(name, tsdl(body), data)

    Path("saved").write_text(
        f"{text:x} T do_syscall\n{text + 0x100:x} t ksys_write\n{text + 0x200:x} T _etext\n"
    )
    arguments = [recorded / "ust", "-e", "syscall_entry_write", "--symbols", recorded]
    context = events(kernel_trace("kernel", boot), *arguments, "--symbols", "saved")[0]["context"]
    assert symbols(context["callstack_kernel"]) == ["ksys_write", "do_syscall"]
    assert symbols(context["callstack_user"]) == ["in_program"]

    Path("folder").mkdir()
    Path("saved").rename("folder/kallsyms")
    profile = json.loads(weft("profile", "--json", "kernel", "--symbols", "folder").stdout)
    assert profile["functions"][0]["symbol"] == "ksys_write"

    context = events(kernel_trace("other", "0" * 8 + boot[8:]), *arguments)[0]["context"]
    assert symbols(context["callstack_kernel"] + context["callstack_user"]) == [None] * 3
