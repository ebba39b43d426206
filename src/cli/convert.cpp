#include <fmt/core.h>

#include <csignal>

#include "base/units.hpp"
#include "cli/conversion.hpp"
#include "cli/counts.hpp"
#include "cli/messages.hpp"
#include "cli/output_file.hpp"
#include "cli/reading.hpp"
#include "cli/symbol_options.hpp"

namespace weft::cli {
namespace {

volatile std::sig_atomic_t pending_signal = 0;
struct Interrupted {};

/// Defers the first signal of each kind until the unfinished output has been removed.
void defer_signals() {
  std::signal(SIGXFSZ, SIG_IGN);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    if (::sigaction(signal, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) continue;
    action.sa_handler = [](int number) { pending_signal = number; };
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    ::sigaction(signal, &action, nullptr);
  }
}

class Convert final : public ReadingCommand {
  std::vector<Option> own_options() override {
    using Text = const std::string&;
    return symbols_.add_to({
        {"-o,--output", "PATH",
         "Where it goes: x.dat, x.ctf, x.pftrace, x.otlp.json, x.folded, x.pprof, callgrind.out, or - for "
         "stdout",
         [this](Text path) { conversion_.output = path; }},
        {"--to", "FORMAT", format_choices() + " (whatever the name says)",
         [this](Text name) { conversion_.format = &format_named(name); }, format_names()},
        {"--call", "N", "Of an instruction trace, only this call's instructions",
         [this](Text text) { conversion_.call = parse_count(text, 1); }},
    });
  }

  const OutputFormat& format() const {
    return conversion_.format != nullptr ? *conversion_.format : format_for_path(conversion_.output);
  }

  void check_options() const override {
    if (conversion_.output.empty())
      throw UsageError{"say where the result goes, as in: weft convert -o weft.pftrace"};
    if (format().form == OutputFormat::Form::folder && conversion_.output == "-")
      throw UsageError{"a CTF trace is a folder, so it cannot go to stdout"};
  }

  uint64_t read(Reader& reader, present::Output&) override {
    conversion_.format = &format();
    conversion_.symbols = symbols_.result();
    conversion_.check = [] {
      if (pending_signal != 0) throw Interrupted();
    };
    // Writing to a pipe can wait for ever, and leaves nothing to remove.
    if (format().form == OutputFormat::Form::folder || !OutputFile::is_stream(conversion_.output))
      defer_signals();
    Converted converted;
    try {
      converted = convert_traces(reader, conversion_);
    } catch (const Interrupted&) {
      std::raise(pending_signal);
    }
    if (!converted.omissions.empty()) print_warning(converted.omissions);
    if (converted.span_events != 0) {
      print_note(fmt::format("kept {} outside the selection, so that no span is cut",
                             format_count_of(converted.span_events, "event")));
    }
    if (conversion_.output != "-") {
      print_note(fmt::format("{}, {} in {}; open it with {}", converted.contents,
                             format_size(converted.size_bytes), conversion_.output,
                             conversion_.format->next_step));
    }
    return converted.events;
  }

  SymbolOptionParser symbols_;
  Conversion conversion_;
};

const Registration convert_registration({
    .name = "convert",
    .position = 55,
    .summary = "Write traces for other tools: Perfetto, OTLP, trace.dat, CTF, pprof and more",
    .operands = "[TRACE...] -o PATH",
    .examples = "  weft convert -o weft.pftrace\n"
                "  weft convert lttng-traces/ weft.trace -o both.dat\n"
                "  weft convert host.dat -o host.ctf -e sched --begin +1s --end +1.5s\n"
                "  weft convert --to folded -o - | flamegraph.pl > flame.svg\n",
    .runs_program = false,
    .create = create<Convert>,
});

}  // namespace
}  // namespace weft::cli
