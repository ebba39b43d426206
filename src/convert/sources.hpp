#pragma once

// Merges the input traces' metadata for the output: clocks, environments, mappings and symbols.

#include <set>

#include "convert/writer.hpp"
#include "formats/ftrace/printer.hpp"
#include "formats/side_files/side_files.hpp"
#include "model/environment.hpp"
#include "model/meaning.hpp"

namespace weft::convert {

using model::Environment;
using model::environment_entry;

/// The clock of the first trace that has one, with the reader's offset in its origin.
class MergedClock : public Clock {
 public:
  explicit MergedClock(const Reader& reader);

  /// The time since the origin. No format has negative times, so the first call may move the origin back.
  uint64_t count(int64_t time_ns) {
    if (!std::exchange(is_settled_, true) && time_ns < origin_ns) origin_ns = std::min<int64_t>(time_ns, 0);
    return static_cast<uint64_t>(time_ns) - origin_ns;
  }

 private:
  bool is_settled_ = false;
};

/// The traces' environments in one, without the entries that describe their tracers.
Environment merged_environment(const Reader& reader);
/// The same, with entries that say which of the scheduler's events the output lacks.
Environment result_environment(const Job& job);

/// The traces' mappings, and the names of kernel functions and of generated code.
side_files::Files merged_stack_files(const Reader& reader);
/// The paths of the traces' copies of programs and libraries, by their identities.
std::map<std::string, std::string> stored_binaries(const Reader& reader);

/// The kernel's symbols and strings, of the traces whose kernel events were written.
class KernelTexts {
 public:
  void add(const ftrace::KernelTables& tables) {
    if (seen_.insert(&tables).second) tables_.push_back(&tables);
  }
  std::string kallsyms(Omissions& omissions) const;
  std::string printk_formats() const;

 private:
  std::set<const ftrace::KernelTables*> seen_;
  std::vector<const ftrace::KernelTables*> tables_;
};

/// Appends lines of kallsyms to `table`, unless it contains them already.
void merge_symbols(std::string& table, const std::string& more);

/// One of an event's two stacks.
struct StackKind {
  const char* context;  ///< Its name in the output.
  Field EventType::Roles::* role;
  const Field* model::Meaning::* flags;
};
constexpr StackKind stack_kinds[] = {
    {"callstack_kernel", &EventType::Roles::kernel_stack, &model::Meaning::kernel_stack_flags},
    {"callstack_user", &EventType::Roles::user_stack, &model::Meaning::user_stack_flags}};

/// Null unless the type has that stack, as an array of addresses.
const Field* stack_field(const EventType& type, const StackKind& kind);
/// Whether a context is one that stack_field() finds.
bool is_stack(const EventType& type, const Field& context);
inline bool is_stack_record(const EventType& type) {
  return model::role_of(type) == model::Role::stack_record;
}

/// Counts a flight recorder's overwritten events as omitted, for a format that cannot record them.
void omit_overwritten(const Job& job);
/// The same for those that --keep-slower-than has omitted.
void omit_unkept(const Job& job);
/// The same for a loss that the format cannot mark.
void omit_loss(const Job& job, const Loss& loss);

}  // namespace weft::convert
