#pragma once

// Stacks that outlive their events, stored once each and named only when they are shown.

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include <weft/stack.hpp>

namespace weft::analysis {

/// The addresses of an event's stacks, innermost first.
struct RawStack {
  size_t trace = 0;
  int64_t pid = 0;
  int64_t time_ns = 0;
  std::vector<uint64_t> user, kernel;
  bool is_user_cut = false;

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
  }
  bool empty() const { return user.empty() && kernel.empty(); }

 private:
  /// Of the latest event, to save looking for the field again.
  const EventType* type_ = nullptr;
  const Field* flags_ = nullptr;
};

using StackId = uint32_t;
constexpr StackId no_stack = 0;

struct NamedStack {
  std::vector<Frame> user, kernel;
  bool is_user_cut = false;
};

class StackTable {
 public:
  explicit StackTable(Symbolizer& symbolizer) : symbolizer_(symbolizer), entries_(1) {}

  /// `no_stack` for null, and for one that is empty.
  StackId add(const RawStack* stack);
  /// The reference lasts as long as the table.
  const NamedStack& named(StackId id);
  /// Of a stack that is not to be stored. The view expires at the next call of any kind.
  std::span<const Frame> kernel_frames(const RawStack& stack);

 private:
  Symbolizer& symbolizer_;
  std::vector<RawStack> entries_;
  std::unordered_multimap<uint64_t, StackId> ids_by_hash_;
  std::unordered_map<StackId, NamedStack> named_;
};

/// Whether it is of libc, the C++ library or weft, or has no name.
bool is_of_runtime(const Frame& frame);

/// The innermost frame that is of the user's own code. Failing that, the innermost that has a name. Null for
/// no frames.
const Frame* own_frame(std::span<const Frame> frames);

/// The caller of an own frame that is a mere helper, such as sleep_ms or one that was inlined; otherwise
/// null.
const Frame* caller_of_helper(std::span<const Frame> frames, const Frame* own);

/// Without parameters and template arguments: "shop::checkout". For a frame with no name, its file's.
std::string short_name(const Frame& frame);

}  // namespace weft::analysis
