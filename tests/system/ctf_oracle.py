"""Reads a CTF trace with babeltrace2's own bindings, into the shape of `weft report --format jsonl`."""

import json
import math

import bt2
from bt2 import native_bt

PACKET_FIELDS_SHOWN_ELSEWHERE = {"cpu_id", "pid", "tid", "procname"}


def plain(field):
    if isinstance(field, bt2._StringFieldConst):
        # For an empty string, babeltrace2 2.0 gives the right length but the text of an earlier event.
        if native_bt.field_string_get_length(field._ptr) == 0:
            return ""
        return field._value.encode(errors="surrogateescape").decode(errors="replace")
    if isinstance(field, bt2._RealFieldConst):
        number = float(field)
        return number if math.isfinite(number) else json.dumps(number)
    if isinstance(field, bt2._StructureFieldConst):
        return {name: plain(field[name]) for name in field}
    if isinstance(field, bt2._ArrayFieldConst):
        return [plain(element) for element in field]
    if isinstance(field, bt2._VariantFieldConst):
        return plain(field.selected_option)
    return field._value


def members(structure):
    return {} if structure is None else plain(structure)


def read(path):
    """The events, the number of events known to be lost, and the number of lost packets."""
    events, lost, lost_packets = [], 0, 0
    packet = {}
    for message in bt2.TraceCollectionMessageIterator(str(path)):
        if isinstance(message, bt2._EventMessageConst):
            event = message.event
            stream = event.stream
            if stream.addr not in packet:
                has_clock = stream.cls.default_clock_class is not None
                packet[stream.addr] = (has_clock, members(event.packet.context_field))
            has_clock, context = packet[stream.addr]
            events.append(
                {
                    "ts": message.default_clock_snapshot.ns_from_origin if has_clock else None,
                    "event": event.name,
                    "cpu": context.get("cpu_id"),
                    "fields": members(event.payload_field),
                    "context": {
                        **{name: context[name] for name in context.keys() - PACKET_FIELDS_SHOWN_ELSEWHERE},
                        **members(event.common_context_field),
                        **members(event.specific_context_field),
                    },
                }
            )
        elif isinstance(message, bt2._PacketEndMessageConst):
            packet.pop(message.packet.stream.addr, None)
        elif isinstance(message, bt2._DiscardedEventsMessageConst):
            lost += message.count or 0
        elif isinstance(message, bt2._DiscardedPacketsMessageConst):
            lost_packets += message.count or 0
    for event in events:
        event["cpu"] = event["fields"].get("perf_cpu", event["cpu"])
    return events, lost, lost_packets


def canonical(events):
    """What both readers give, in an order that does not depend on how they break ties."""
    keys = ("ts", "event", "cpu", "fields", "context")
    return sorted(json.dumps([event[key] for key in keys], sort_keys=True) for event in events)
