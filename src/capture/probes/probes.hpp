#pragma once

#include "capture/perf/perf_kind.hpp"
#include "capture/probes/arguments.hpp"
#include "capture/probes/definitions.hpp"
#include "capture/probes/modules.hpp"
#include "capture/source.hpp"

namespace weft::capture {

/// Turns each --probe into kernel events, which last as long as this. Failures throw Error.
class Probes {
 public:
  explicit Probes(const Tracefs& tracefs) : definitions_(tracefs) {}

  // Where a probe that names no file is looked for.
  void search_program(const std::string& command);
  void search_process(pid_t pid) { modules_.add_process(pid); }

  std::vector<PerfEvent> create(const ProbeOptions& options, Output& output);

 private:
  using Signature = std::optional<symbols::Signature>;

  struct Definition {
    std::string name;  ///< The event's, in the trace.
    std::string role;
    std::vector<std::string> places;
    std::vector<Fetch> fetches;
    ProbeDefinitions::Space space = ProbeDefinitions::Space::user;
    bool is_return_probe = false;
    bool keeps_return_address = false;
  };

  std::vector<symbols::Binary*> take_files(std::string_view& text, bool is_usdt);
  std::vector<Definition> on_function(const std::vector<symbols::Binary*>& files, std::string_view name,
                                      const Signature& given, Output& output);
  static std::vector<Definition> on_usdt(const std::vector<symbols::Binary*>& files, std::string_view name,
                                         const Signature& given, Output& output);
  static std::vector<Definition> on_kernel_function(const std::string& name, const Signature& given);
  PerfEvent define(const Definition& definition, const std::string& what);

  ProbeDefinitions definitions_;
  ProbeModules modules_;
};

}  // namespace weft::capture
