#pragma once

// Turns the tracepoints of a running process on and off by writing to its memory, without stopping it.

#include <map>
#include <memory>

#include "base/descriptor.hpp"
#include "capture/attach/loaded_modules.hpp"
#include "capture/attach/module_file.hpp"
#include "capture/source.hpp"
#include "wire/control.hpp"

namespace weft::capture {

/// Reads each file once, however many processes map it.
class ModuleFiles {
 public:
  /// Null if the module has no runtime, or cannot be read.
  std::shared_ptr<const ModuleFile> find(const LoadedModule& module);

 private:
  std::map<std::tuple<dev_t, ino_t, time_t>, std::shared_ptr<const ModuleFile>> files_;
};

/// Access to a process's recorder slots. While it exists, a lock keeps other recorders from changing them.
class ProcessSlots {
 public:
  /// Throws Error. A process with no tracepoints needs no permission beyond reading its maps.
  ProcessSlots(pid_t pid, ModuleFiles& files);

  bool has_runtime() const { return !modules_.empty(); }
  bool has_slot_for(const wire::RecorderConfig& config) const;

  /// Takes a recorder slot in each module that has none for this recorder. Returns warnings for the user.
  ///
  /// With `completes_own`, a slot that already names this recorder is turned fully on. A child has half of
  /// one if it was forked while its parent's was being written, and a process that returns to the cgroup has
  /// one that was turned off.
  std::vector<std::string> take(const wire::RecorderConfig& config, bool completes_own);
  std::vector<std::string> leave(const wire::RecorderConfig& config);
  /// Whether take() has taken a slot.
  bool has_taken_any() const { return has_taken_any_; }

 private:
  struct Module {
    std::string name;
    std::shared_ptr<const ModuleFile> file;
    uint64_t bias;
  };

  std::string describe_skip(const Module& module, std::string_view reason) const;
  bool read(uint64_t address, void* to, size_t size) const;
  void write(uint64_t address, const void* from, size_t size) const;
  bool is_loaded(const Module& module, const SiteInFile& site) const;
  bool is_loaded(const Module& module) const;
  std::unique_ptr<wire::Control> read_control(const Module& module) const;
  void set_generation(const Module& module, unsigned recorder, uint32_t generation) const;
  void set_enable_byte(const Module& module, unsigned recorder, uint32_t generation, const char* rules) const;
  void set_defined_enable_byte(const Module& module, unsigned recorder, uint32_t generation,
                               const char* rules) const;

  pid_t pid_;
  Descriptor memory_;
  std::vector<Module> modules_;
  bool has_taken_any_ = false;
};

}  // namespace weft::capture
