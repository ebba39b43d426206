"""Decodes a Perfetto trace with protoc, and checks what Perfetto's importer insists on.

WEFT_PERFETTO_PROTO can name Perfetto's own perfetto_trace.proto, to be used in the place of the small one here.
"""

import ast
import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from harness import require_tool, run

PROTO = Path(os.environ.get("WEFT_PERFETTO_PROTO", Path(__file__).with_name("perfetto.proto")))
REPEATED = {"packet", "event", "debug_annotations", "dict_entries", "array_values"}
REPEATED |= {"category_iids", "frame_ids", "path_string_ids", "flow_ids", "terminating_flow_ids"}


def scalar(key, text):
    if text.startswith('"'):
        return ast.literal_eval("b" + text).decode(errors="replace")
    if key.startswith("double"):
        return float(text)
    return text if text.startswith("TYPE_") else text == "true" if text in ("true", "false") else int(text)


def packets(path):
    require_tool("protoc")
    with open(path, "rb") as file:
        text = run("protoc", "--decode=perfetto.protos.Trace", f"-I{PROTO.parent}", PROTO, stdin=file).stdout
    stack = [("", {})]
    for line in map(str.strip, text.splitlines()):
        if line == "}":
            stack.pop()
            continue
        key, text = line.replace(" {", ": {", line.endswith("{")).split(": ", 1)
        assert not key.isdigit(), f"an unknown field {key} in {stack[-1][0]}"
        parent_key, parent = stack[-1]
        value = {} if text == "{" else scalar(key, text)
        if key in REPEATED or parent_key == "interned_data":
            parent.setdefault(key, []).append(value)
        else:
            parent[key] = value
        if text == "{":
            stack.append((key, value))
    return stack[0][1]["packet"]


def argument(annotation):
    if "array_values" in annotation:
        return [argument(element) for element in annotation["array_values"]]
    if "dict_entries" in annotation:
        return {entry["name"]: argument(entry) for entry in annotation["dict_entries"]}
    return next((value for key, value in annotation.items() if key.endswith("_value")), None)


@dataclass
class Slice:
    name: str
    track: dict
    begin: int
    end: int | None
    depth: int
    arguments: dict
    stack: list  # Innermost first.
    flows_out: list
    flows_in: list


@dataclass
class Trace:
    slices: list = field(default_factory=list)
    instants: list = field(default_factory=list)
    counters: list = field(default_factory=list)  # (name, time, value)
    samples: list = field(default_factory=list)
    kernel: list = field(default_factory=list)  # (time, CPU, name, fields)
    release: str = ""


def read(path):
    trace, tracks, interned, track_events = Trace(), {}, defaultdict(dict), []

    def frames(message):
        numbers = (
            interned["callstacks"][message["callstack_iid"]]["frame_ids"]
            if "callstack_iid" in message
            else []
        )
        found = [interned["frames"][number] for number in reversed(numbers)]
        for frame in found:
            assert all(
                part in interned["mapping_paths"]
                for part in interned["mappings"][frame["mapping_id"]]["path_string_ids"]
            )
        return [interned["function_names"][frame["function_name_id"]]["str"] for frame in found]

    first, *others = packets(path)
    assert first["sequence_flags"] == 1
    for packet in others:
        assert packet["trusted_packet_sequence_id"] == first["trusted_packet_sequence_id"] != 0
        assert "ftrace_events" in packet or packet["sequence_flags"] == 2
        assert 0 <= packet.get("timestamp", 0) < 2**63
        for table, entries in packet.get("interned_data", {}).items():
            for entry in entries:
                assert interned[table].setdefault(entry["iid"], entry) is entry and entry["iid"] != 0
        if track := packet.get("track_descriptor"):
            assert track.get("parent_uuid") in (None, *tracks)
            tracks[track["uuid"]] = track
        if event := packet.get("track_event"):
            name = interned["event_names"][event["name_iid"]]["name"] if "name_iid" in event else None
            assert all(number in interned["event_categories"] for number in event.get("category_iids", []))
            arguments = {
                interned["debug_annotation_names"][annotation["name_iid"]]["name"]: argument(annotation)
                for annotation in event.get("debug_annotations", [])
            }
            track_events.append(
                (
                    event,
                    Slice(
                        name,
                        tracks[event["track_uuid"]],
                        packet["timestamp"],
                        None,
                        0,
                        arguments,
                        frames(event),
                        event.get("flow_ids", []),
                        event.get("terminating_flow_ids", []),
                    ),
                )
            )
        if sample := packet.get("perf_sample"):
            trace.samples.append(frames(sample))
        for event in packet.get("ftrace_events", {}).get("event", []):
            (name,) = event.keys() - {"timestamp", "pid", "common_flags"}
            trace.kernel.append((event["timestamp"], packet["ftrace_events"]["cpu"], name, event[name]))
        trace.release = packet.get("system_info", {}).get("utsname", {}).get("release", trace.release)

    open_slices = defaultdict(list)
    for event, found in sorted(track_events, key=lambda pair: pair[1].begin):
        nest = open_slices[found.track["uuid"]]
        found.depth = len(nest)
        assert ("counter" in found.track) == (event["type"] == "TYPE_COUNTER")
        if event["type"] == "TYPE_COUNTER":
            trace.counters.append((found.track["name"], found.begin, argument(event)))
        elif event["type"] == "TYPE_SLICE_END":
            nest[-1].end = found.begin
            nest.pop().arguments.update(found.arguments)
        elif event["type"] == "TYPE_SLICE_BEGIN":
            nest.append(found)
            trace.slices.append(found)
        else:
            trace.instants.append(found)
    return trace
