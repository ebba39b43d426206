"""`weft convert --to otlp`, on spans other than requests."""

import json
from pathlib import Path

from explain_support import Timeline, explain_recorder
from harness import run, weft


def converted_spans():
    weft("convert", "--to", "otlp", "-o", "spans.json", "weft.trace")
    resources = json.loads(Path("spans.json").read_text())["resourceSpans"]
    spans = [span for resource in resources for scope in resource["scopeSpans"] for span in scope["spans"]]
    for span in spans:
        span["attributes"] = {each["key"]: next(iter(each["value"].values())) for each in span["attributes"]}
        span["ns"] = int(span["endTimeUnixNano"]) - int(span["startTimeUnixNano"])
    return sorted(spans, key=lambda span: span["ns"])


def test_a_scopes_parent_is_the_one_around_it_on_its_thread():
    timeline = Timeline()
    timeline.add(100, 1, "app:work_begin", 1)
    timeline.add(110, 2, "app:work_begin", 2)
    timeline.add(120, 1, "app:work_begin", 2**63)
    timeline.add(130, 1, "app:work_end")
    timeline.add(140, 2, "app:work_end")
    timeline.add(200, 1, "app:work_end")
    timeline.add(210, 1, "app:work_begin", 4)
    timeline.write()
    inner, other, outer = converted_spans()
    assert [span["ns"] for span in (inner, other, outer)] == [10, 30, 100]
    assert inner["attributes"]["id"] == str(2**63)
    assert (inner["parentSpanId"], inner["traceId"]) == (outer["spanId"], outer["traceId"])
    assert "parentSpanId" not in other and other["traceId"] != outer["traceId"]


def test_a_command_has_its_causes():
    run(*explain_recorder("bpf"), "record", "--explain", "--", "sleep", "0.2")
    (span,) = converted_spans()
    assert (span["name"], span["attributes"]["command"]) == ("process:command", "sleep 0.2")
    assert int(span["attributes"]["weft.sleep_ns"]) >= 190_000_000


def test_a_trace_with_no_spans_is_refused():
    timeline = Timeline()
    timeline.switch(100, 1, 2)
    timeline.write()
    assert "no spans" in weft("convert", "--to", "otlp", "-o", "spans.json", "weft.trace", status=1).stderr
    assert not Path("spans.json").exists()
