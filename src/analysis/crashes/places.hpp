#pragma once

// Stacks and variables at the points of a history.

#include <weft/crash.hpp>

#include "analysis/crashes/last_store.hpp"
#include "analysis/instructions/code_names.hpp"
#include "analysis/instructions/code_place.hpp"

namespace weft::analysis::crashes {

/// "strcpy" for the C library's "__strcpy_evex", and the like.
std::string_view name_as_called(std::string_view name);

/// With its place, which is not among the `skipped` innermost frames, and that line's text.
void set_stack(Execution& execution, std::span<const Frame> frames, SourceFinder& sources,
               size_t skipped = 0);

class Places {
 public:
  Places(History& history, CodeNames& names) : history_(history), names_(names) {}

  /// Its place is at `place_level` or further out.
  Execution describe(Point point, size_t place_level = 0);
  /// The call of the function that is `level` levels out from the point.
  Execution describe_call(Point point, size_t level);
  /// The call that entered the recursion at the top of the point's stack, if there is one.
  std::optional<Execution> describe_recursion(Point point);
  /// The level of the stack's place, which is the program's own code; 0 if it has none.
  size_t own_level(Point point);
  /// The file and line of the point's own function, without what was inlined there from libraries.
  std::pair<std::string_view, uint32_t> line_at(Point point);

  /// With the variable that holds those bytes at that point: a global one, or a local one of its thread.
  MemoryRange name_range(Point point, uint64_t address, uint64_t size);
  /// Whether it lies in a module's file, where that cannot be written.
  bool is_read_only(uint64_t address);
  /// Whether the load is of a global variable and saw the value in its file, in a history that begins with
  /// the program.
  bool has_initial_value(const Load& load);
  /// DWARF's CFA, for a level of the point's stack. Empty if the history does not show it.
  std::optional<uint64_t> frame_address(Point point, size_t level);
  /// The level of the point's stack whose frame has the address, below its return address. Empty if that is
  /// not known.
  std::optional<size_t> find_owner(Point point, uint64_t address);
  /// The modules that have run in the process.
  const std::set<uint32_t>& modules();

 private:
  /// Also gives each frame's level.
  std::vector<Frame> frames_of(std::span<const Level> levels, std::vector<size_t>& frame_levels);
  Execution describe_levels(Point point, size_t first_level, size_t place_level);
  bool begins_with_program();
  std::optional<uint64_t> find_frame_address(Point point);
  std::string global_at(std::span<const Level> levels, uint64_t address, uint64_t size);
  std::string local_at(Point point, std::span<const Level> levels, uint64_t address, uint64_t size);

  History& history_;
  CodeNames& names_;
  SourceFinder sources_;
  std::set<uint32_t> modules_;
  using ActivationKey = std::tuple<uint32_t, uint32_t, uint32_t>;  ///< With its thread and frame.
  std::map<ActivationKey, std::optional<Point>> calls_;
  std::map<ActivationKey, std::optional<uint64_t>> frame_addresses_;
};

}  // namespace weft::analysis::crashes
