#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "base/descriptor.hpp"

namespace weft {

/// Writes from a second thread, since filling the page cache takes a quarter of a conversion's time.
class WriteBehind {
 public:
  /// Runs on that thread. An exception from it is thrown by a later add() or finish().
  using Write = std::function<void(const Descriptor& file, std::string_view bytes)>;

  explicit WriteBehind(Write write);
  /// Waits for a write that is under way, and drops the rest.
  ~WriteBehind();

  /// The bytes are copied. `file` must stay open and must not be moved until finish() or the destructor.
  void add(const Descriptor& file, std::string_view bytes);
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft
