"""Small CTF traces, written byte by byte."""

import json
import struct
from pathlib import Path

U8 = {"type": "fixed-length-unsigned-integer", "length": 8, "byte-order": "little-endian"}


def write(path, metadata, data):
    folder = Path(path)
    folder.mkdir(parents=True)
    (folder / "metadata").write_bytes(metadata)
    (folder / "stream").write_bytes(data)
    return folder


def tsdl(body, order="le", trace=""):
    aliases = "".join(f"typealias integer {{ size = {bits}; }} := u{bits};\n" for bits in (8, 32, 64))
    head = f"/* CTF 1.8 */\n{aliases}trace {{ major = 1; minor = 8; byte_order = {order}; {trace} }};\n"
    return (head + body).encode()


def fragments(members):
    """CTF 2 metadata for one event class with these field classes."""
    classes = [{"name": name, "field-class": field_class} for name, field_class in members.items()]
    payload = {"type": "structure", "member-classes": classes}
    parts = [
        {"type": "preamble", "version": 2},
        {"type": "data-stream-class"},
        {"type": "event-record-class", "name": "e", "payload-field-class": payload},
    ]
    return "".join(f"\x1e{json.dumps(part)}\n" for part in parts).encode()


PACKETS = tsdl(
    """
    clock { name = monotonic; };
    stream {
        packet.context := struct {
            u64 timestamp_begin, timestamp_end, packet_size; u32 content_size, packet_seq_num;
            u8 events_discarded, cpu_id;
        };
        event.header := struct { u64 timestamp; };
    };
    event { name = "app:tick"; fields := struct { u8 n; }; };
    """,
    trace="""
    uuid = "2a6422d0-6cee-11e0-8c08-cb07d7b3a564";
    packet.header := struct { u32 magic, stream_instance_id; };
    """,
)


def packet(number, times, discarded=0, stream=0, size=None, padded=True):
    """A packet of PACKETS, on the CPU of the stream's number, with an event at each time."""
    content = b"".join(struct.pack("<QB", time, index) for index, time in enumerate(times))
    layout = struct.Struct("<IIQQQIIBB")
    used = layout.size + len(content)
    size = size or used
    sizes = (size * 8, used * 8)
    header = layout.pack(0xC1FC1FC1, stream, times[0], times[-1], *sizes, number, discarded, stream % 256)
    return (header + content).ljust(size if padded else 0, b"\0")
