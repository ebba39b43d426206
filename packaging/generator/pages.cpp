// Manual pages, in roff.

#include <fmt/core.h>

#include <algorithm>

#include "generator/usage.hpp"

namespace weft::packaging {
namespace {

/// Hyphens and quotes stay the characters that a shell takes, and no line can start as a request does.
std::string roff(std::string_view text) {
  return "\\&" + replaced(text, {{'\\', "\\e"},
                                 {'-', "\\-"},
                                 {'\'', "\\(aq"},
                                 {'`', "\\(ga"},
                                 {'~', "\\(ti"},
                                 {'^', "\\(ha"},
                                 {'"', "\\(dq"},
                                 {'\n', "\n\\&"}});
}

std::string heading(const std::string& name, std::string_view summary, std::string_view version) {
  std::string title = name;
  std::ranges::transform(title, title.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return fmt::format(".TH {} 1 \"\" \"weft {}\" \"weft manual\"\n.nh\n.ad l\n.SH NAME\n{} \\- {}\n", title,
                     version, name, roff(summary));
}

std::string entry(std::string_view term, std::string_view text) {
  return fmt::format(".TP\n\\fB{}\\fR\n{}\n", roff(term), roff(text));
}

}  // namespace

std::string overview_page(const Usages& commands, std::string_view version) {
  std::string page = heading("weft", "Record what a program did, and say why it was slow", version);
  page +=
      ".SH SYNOPSIS\n\\fBweft\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR]\n"
      ".SH DESCRIPTION\n"
      "weft puts a program's own tracepoints, kernel events, callstacks and every instruction\n"
      "of a chosen function on one timeline.\n"
      "It needs no daemon or kernel module, and also reads the traces of trace\\-cmd and LTTng.\n"
      ".SH COMMANDS\n";
  for (const CommandUsage& command : commands)
    page += fmt::format(".TP\n.BR weft\\-{} (1)\n{}\n", command.name, roff(command.summary));
  page +=
      ".SH ENVIRONMENT\n" +
      entry("WEFT_OUTPUT",
            "A program with tracepoints that is started with this records itself to that path.") +
      entry("WEFT_CLOCK=monotonic", "Tracepoints call clock_gettime instead of reading the CPU's counter.") +
      entry("NO_COLOR", "Output has no colours.");
  return page + ".SH FILES\n" +
         entry("weft.trace", "The trace that is written and read where none is named.") +
         ".SH SEE ALSO\nThe full manual starts at README.md in share/doc/weft,\nbelow the prefix that weft "
         "is "
         "installed in.\n";
}

std::string command_page(const CommandUsage& command, std::string_view version) {
  std::string page = heading(fmt::format("weft-{}", command.name), command.summary, version);
  page += fmt::format(".SH SYNOPSIS\n\\fBweft {}\\fR [\\fIOPTIONS\\fR] {}\n.SH OPTIONS\n", command.name,
                      roff(command.operands));
  for (const OptionUsage& option : command.options) {
    page += fmt::format(".TP\n\\fB{}\\fR{}\n{}\n", roff(joined(option.names, ", ")),
                        option.value_name.empty() ? "" : " \\fI" + roff(option.value_name) + "\\fR",
                        roff(option.help));
  }
  page += ".SH EXIT STATUS\n";
  page += command.runs_program
              ? "125 for a failure of weft's own, and 126 or 127 if the program cannot be run.\n"
                "Where weft waits for the program, its status, or 128 and the signal that killed it.\n"
              : "0 for success, 1 for a failure and 2 for bad usage.\n";
  return page +
         fmt::format(".SH EXAMPLES\n.nf\n{}\n.fi\n.SH SEE ALSO\n.BR weft (1)\n", roff(command.examples));
}

}  // namespace weft::packaging
