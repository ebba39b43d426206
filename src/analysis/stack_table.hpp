#pragma once

// Stacks that outlive their events, stored once each and named only when they are shown.

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include <weft/explain.hpp>

namespace weft::analysis {

/// The addresses of an event's stacks, innermost first.
struct RawStack {
  size_t trace = 0;
  int64_t pid = 0;
  int64_t time_ns = 0;
  std::vector<uint64_t> user, kernel;
  bool is_user_cut = false;
  /// What a wait was on, if either is known.
  std::string file, peer;
  std::optional<int64_t> gil_holder;  ///< As Meaning::gil_holder. It is no part of the place.

  void assign(const Event& event) {
    assign_user(event);
    assign_kernel(event);
  }
  void assign_user(const Event& event);
  void assign_kernel(const Event& event);
  void clear() {
    user.clear();
    kernel.clear();
    is_user_cut = false;
    file.clear();
    peer.clear();
    gil_holder.reset();
  }
  bool empty() const { return user.empty() && kernel.empty(); }
  /// Whether the two are equal but for their times.
  bool is_same_place(const RawStack& other) const {
    return trace == other.trace && pid == other.pid && user == other.user && kernel == other.kernel &&
           is_user_cut == other.is_user_cut && file == other.file && peer == other.peer;
  }
};

struct NamedStack {
  std::vector<Frame> user, kernel;
  bool is_user_cut = false;
  std::string file, peer;
};

class ProbedCalls;

class StackTable {
 public:
  explicit StackTable(Symbolizer& symbolizer);
  StackTable(StackTable&&) noexcept;
  ~StackTable();

  /// `no_stack` for null, and for one that is empty.
  StackId add(const RawStack* stack);
  /// Of an event's user stack alone.
  StackId add_user(const Event& event);
  /// The same stack, as one that was taken during a probed call: the frame of that call has Frame::has_span.
  /// For an empty `function`, it is `id` itself.
  StackId within_call(StackId id, const std::string& function);
  /// Of a sample in an interrupt: the stack of the interrupt alone, without the code that it hit.
  StackId interrupt_of(StackId id);
  /// The reference lasts as long as the table.
  const NamedStack& named(StackId id);
  /// The variable that holds the futex on which a thread with that stack waits; empty if it is not known. It
  /// lasts as long as the symbolizer.
  std::string_view futex_variable(StackId id, uint64_t address);
  /// Of a stack that is not to be stored. The view expires at the next call of any kind.
  std::span<const Frame> kernel_frames(const RawStack& stack);

 private:
  using Call = std::pair<StackId, std::string>;

  Symbolizer& symbolizer_;
  std::vector<RawStack> entries_;
  RawStack latest_user_;  ///< Kept for its memory.
  std::unordered_multimap<uint64_t, StackId> ids_by_hash_;
  std::unordered_map<StackId, NamedStack> named_;
  std::map<Call, StackId> ids_by_call_;
  std::unordered_map<StackId, const Call*> calls_;  ///< Their entries are empty.
  std::map<std::pair<StackId, uint64_t>, std::string_view> recent_variables_;
  std::unique_ptr<ProbedCalls> probed_calls_;
};

/// Whether it is of libc, the C++ library or weft, or has no name.
bool is_of_runtime(const Frame& frame);
/// Whether it is of any library or framework, as far as weft can tell those from the user's own code.
bool is_of_library(const Frame& frame);
/// Whether a frame has no name, and is in a file other than the C or C++ library.
bool is_nameless_program_code(const Frame& frame);

/// The innermost frame that is of the user's own code, but none further out than one that Frame::has_span.
/// Failing that, the innermost that has a name. Null for no frames.
const Frame* own_frame(std::span<const Frame> frames);

/// The next such frame outwards from what own_frame() gave, if there is one of another name; otherwise null.
const Frame* own_caller(std::span<const Frame> frames, const Frame* own);

/// The innermost frame of a function that is named as a probe names it; null if there is none.
const Frame* frame_of_function(std::span<const Frame> frames, std::string_view function);

/// Whether a stack passes through that function or, for an empty name, through any that begins a span.
bool has_span_frame(std::span<const Frame> frames, std::string_view probed_function);

/// The same for a span in a C++ coroutine. Without debugging information, a function that begins one may be
/// only the caller into which the coroutine's first part was inlined, so only the resumed part counts.
bool has_coroutine_span_frame(std::span<const Frame> frames);

/// Whether a stack certainly does not: it is complete, and enough of its frames have names.
bool lacks_span_frame(const NamedStack& stack, std::string_view probed_function);

/// Without parameters and template arguments: "shop::checkout". For a frame with no name, its file's.
std::string short_name(const Frame& frame);

}  // namespace weft::analysis
