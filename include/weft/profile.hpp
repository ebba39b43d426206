#pragma once

// Where CPU time, waiting, events or instructions went: what `weft profile` says, as data.
//
//   auto reader = weft::Reader::open("weft.trace");
//   const weft::Profile profile = weft::profile(reader, {.off_cpu = true});
//   for (const auto* function : weft::hottest_functions(profile, 5)) std::cout << function->name << '\n';

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <weft/stack.hpp>

namespace weft {

/// The sum of some losses.
struct LossTotal {
  uint64_t events = 0;
  uint64_t packets = 0;
  uint64_t uncounted = 0;  ///< Losses that say neither how many events nor how many packets.

  void add(const Loss& loss) {
    events += loss.events.value_or(0);
    packets += loss.packets;
    uncounted += !loss.events && loss.packets == 0 ? 1 : 0;
  }
  bool any() const { return events != 0 || packets != 0 || uncounted != 0; }
};

/// A table of functions and a tree of calls. It owns all its data.
struct Profile {
  enum class Subject : uint8_t {
    instructions,
    samples,  ///< In nanoseconds.
    off_cpu,  ///< In nanoseconds.
    events,   ///< Each counts 1, or the value of `weight_field`.
  };
  /// What to_text() and to_json() show.
  enum class View : uint8_t {
    functions,
    tree,
    callers,  ///< `tree` is upside down: the innermost functions come first, with their callers below them.
  };
  struct Counts {
    /// The samples, waits or events that make up `total`. In a profile of instructions, the calls.
    uint64_t count = 0;
    uint64_t self = 0;
    uint64_t total = 0;  ///< Includes what it calls or tail-calls. A recursion counts once.
  };
  /// One function, over all processes.
  struct Function {
    std::string name;    ///< For code without a name, "libz.so.1+0x3f10" or "[libz.so.1]".
    std::string module;  ///< A path, or a name in brackets. Empty for a label, such as "[cut short]".
    Counts counts;
    std::string file;  ///< With SymbolOptions::wants_lines, each line is a function of its own.
    uint32_t line = 0;
  };
  /// A function, reached by one chain of calls.
  struct Node {
    uint32_t function = 0;  ///< An index into `functions`.
    uint32_t parent = 0;    ///< An earlier node.
    Counts counts;
  };
  /// One call, in a trace that was made with --times.
  struct Call {
    uint32_t node = 0;
    uint32_t traced_call = 0;  ///< The number of the one that it is part of.
    int64_t tid = 0;
    uint64_t index = 0;  ///< Of its first instruction.
    uint64_t duration_ns = 0;
    bool is_whole = true;  ///< Whether the trace has both its start and its return.
  };
  struct NodeAtDepth {
    uint32_t node;
    uint32_t depth;  ///< 0 for the children of node 0.
  };

  uint64_t total() const { return tree[0].counts.total; }
  bool is_time() const { return is_timed || subject == Subject::samples || subject == Subject::off_cpu; }

  Subject subject = Subject::instructions;
  View view = View::functions;
  std::string weight_field;
  std::string
      counter;  ///< Such as "cpu:cycles", if the events are its samples and the weights their periods.
  std::vector<Function> functions;
  /// Node 0 stands for the whole, and is the parent of the outermost functions.
  std::vector<Node> tree = {{}};
  /// Whether there were too many chains of calls, so that further ones were counted in their callers.
  bool is_tree_cut = false;

  // Of stacks.
  LossTotal lost;
  uint64_t moved_spans = 0;  ///< How many of ProfileOptions::spans ended on another thread.

  // Of instructions.
  uint64_t instructions = 0;
  uint64_t traced_calls = 0;
  uint64_t gaps = 0;      ///< Places where instructions ran that the trace lacks.
  bool is_timed = false;  ///< The weights are nanoseconds of wall time, without the tracer's stops.
  std::optional<std::vector<Call>> slowest_calls;  ///< With ProfileOptions::slowest, the longest first.

  /// If the trace has stacks only from around the spans that were slower than this.
  std::optional<int64_t> threshold_ns;
};

/// The options of `weft profile`. Its choice of events, CPUs, processes and times is the reader's selection.
struct ProfileOptions {
  /// What goes above the outermost function of each stack.
  enum class Grouping : uint8_t { none, thread, event };
  /// The frames that are kept. The rest are counted in their callers.
  enum class Frames : uint8_t { all, user, own };

  Profile::View view = Profile::View::functions;
  bool off_cpu = false;
  std::string weight = {};  ///< An integer field to add up, in place of counting the events.
  /// Patterns for kinds of span. If there are any, only what threads did inside those is counted.
  std::vector<std::string> spans = {};
  Grouping by = Grouping::none;
  /// The default is `all`, but `own` for time off the CPU outside View::tree.
  std::optional<Frames> frames = {};
  std::optional<uint64_t> call = {};  ///< Of an instruction trace, only this call. The first is 1.
  SymbolOptions symbols = {};
  bool counts_instructions = false;  ///< Even if the trace has the calls' times.
  std::string slowest = {};          ///< A pattern for the functions whose slowest calls are to be listed.
  size_t slowest_count = 20;
};

/// Profiles the reader's selection. The traces are read anew, so the reader stays where it is and its
/// followers are not called; damage is reported among its warnings. Throws Error, with ENODATA if there is
/// nothing to profile.
WEFT_API Profile profile(Reader& reader, const ProfileOptions& options = {});

/// By `self`, and then by `total`. The pointers are into the profile.
WEFT_API std::vector<const Profile::Function*> hottest_functions(const Profile& profile,
                                                                 uint64_t limit = UINT64_MAX);

/// The tree's nodes but node 0, each before its children, and those largest first. With a `limit`, only that
/// many of the largest. They still make a tree, as no node is larger than its parent.
WEFT_API std::vector<Profile::NodeAtDepth> walk_tree(const Profile& profile, uint64_t limit = UINT64_MAX,
                                                     uint32_t max_depth = UINT32_MAX);

// What `weft profile` and `weft profile --json` print.
WEFT_API std::string to_text(const Profile& profile, std::optional<uint64_t> limit = {});
WEFT_API std::string to_json(const Profile& profile, std::optional<uint64_t> limit = {});

}  // namespace weft
