#pragma once

#include <deque>

#include "capture/probes/decoder.hpp"
#include "capture/probes/function_probe.hpp"
#include "capture/probes/modules.hpp"
#include "capture/probes/semaphores.hpp"
#include "capture/source.hpp"
#include "symbols/function_glob.hpp"

namespace weft::capture {

/// Turns each --probe into kernel events, which last as long as this. Failures throw Error.
class Probes {
 public:
  explicit Probes(const Tracefs& tracefs) : definitions_(tracefs), semaphores_(definitions_) {}

  // These set the files that are searched for a probe that names no file.
  void search_program(const std::string& command);
  void search_target(const Target& target);

  /// For the probes of one channel.
  std::vector<PerfEvent> create(const std::vector<ProbeOptions>& probes, Output& output);

  /// Call this after the last create(), and before the launched program execs.
  void prepare_launch(pid_t pid);

  /// The USDT semaphores that the kernel would raise at the wrong address.
  Semaphores& semaphores() { return semaphores_; }

 private:
  using Signature = std::optional<symbols::Signature>;
  /// An entry point, and a program that has it.
  using Found = std::pair<symbols::Entry, symbols::Binary*>;
  using Find = std::function<std::vector<symbols::Entry>(const std::vector<symbols::Binary*>&)>;

  void add(const ProbeOptions& options, ProbePlan& plan, Output& output);
  std::vector<symbols::Binary*> take_files(std::string_view& text, bool is_usdt);
  void on_function(const std::vector<symbols::Binary*>& files, std::string_view name, const Signature& given,
                   ProbePlan& plan, Output& output);
  /// What `find` gives for each recorded program, or for `files` if those are not all that are searched.
  std::vector<Found> find_entries(const std::vector<symbols::Binary*>& files, const Find& find) const;
  void on_usdt(const std::vector<symbols::Binary*>& files, std::string_view name, const Signature& given,
               ProbePlan& plan, Output& output);
  /// False if it matches nothing.
  bool on_glob(const std::vector<symbols::Binary*>& files, std::string_view text, const Signature& given,
               ProbePlan& plan, Output& output);
  FunctionProbe probe_of(std::string name, const Found& found, const Signature& given,
                         std::function<void(const std::string&)> warn);
  CodeMap& code_of(symbols::Binary& binary) { return code_maps_.try_emplace(&binary, binary).first->second; }

  ProbeDefinitions definitions_;
  ProbeModules modules_;
  std::map<const symbols::Binary*, CodeMap> code_maps_;
  std::deque<ProbeDecoder> decoders_;
  Semaphores semaphores_;
  bool has_shadow_stack_ = false;
};

}  // namespace weft::capture
