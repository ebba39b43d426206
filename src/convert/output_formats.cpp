#include "convert/output_formats.hpp"

namespace weft::convert {

std::span<const OutputFormat> output_formats() {
  using Form = OutputFormat::Form;
  static constexpr OutputFormat formats[] = {
      {"tracedat", Form::binary, {"*.dat"}, make_tracedat_writer, "trace-cmd report, or kernelshark"},
      {"ctf", Form::folder, {"*.ctf", "*.trace"}, make_ctf_writer, "babeltrace2"},
      {"perfetto",
       Form::binary,
       {"*.pftrace", "*.perfetto-trace", "*.perfetto", "*.pb"},
       make_perfetto_writer,
       "ui.perfetto.dev"},
      {"otlp",
       Form::text,
       {"*.otlp.json", "*.otlp"},
       make_otlp_writer,
       "an OpenTelemetry collector, or Jaeger"},
      {"folded", Form::text, {"*.folded", "*.collapsed"}, make_folded_writer, "a flame graph tool"},
      {"pprof", Form::binary, {"*.pprof", "*.pb.gz", "*.prof"}, make_pprof_writer, "go tool pprof"},
      {"callgrind",
       Form::text,
       {"*.callgrind", "callgrind.out*"},
       make_callgrind_writer,
       "kcachegrind, or callgrind_annotate"},
      {"champsim", Form::binary, {"*.champsim", "*.champsimtrace"}, make_champsim_writer, "ChampSim"},
  };
  return formats;
}

}  // namespace weft::convert
