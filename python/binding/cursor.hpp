#pragma once

#include "binding/analyses.hpp"
#include "binding/table.hpp"

namespace weft::python {

/// A weft.Reader's traces and selection.
struct Query {
  std::vector<std::string> paths;
  bool is_live = false;
  std::vector<std::pair<size_t, int64_t>> offsets_ns;
  std::vector<std::string> symbol_folders;
  bool wants_lines = false;

  /// An event must match a pattern of each group.
  std::vector<std::vector<std::string>> groups;
  /// Each is a pattern, or nothing for all events, and a condition.
  std::vector<std::pair<std::optional<std::string>, std::string>> filters;
  std::vector<int32_t> cpus;
  std::vector<int64_t> pids;
  int64_t begin_ns = INT64_MIN;
  int64_t end_ns = INT64_MAX;
  bool is_reverse = false;

  /// The reader selects by the last group alone.
  Reader open() const;
  bool selects(const EventType& type) const;
};

/// One pass over the events of a query. It never calls back: the user's code runs between its calls.
///
/// Python's code can still run in the middle of one, in a signal handler, a finalizer or another thread. From
/// there, close() takes effect when the call ends, and anything else is refused.
class Cursor {
 public:
  Cursor(const Query& query, PyObject* frame_class);
  Cursor(const Cursor&) = delete;
  ~Cursor();

  /// The next event. None at the end, and False where take_notices() should be called first.
  Object next();
  // These read all of the query, and only take_notices() is of use afterwards. The last two give JSON text.
  /// Of the events, or of one of `weft query`'s tables.
  std::vector<Column> columns(const std::optional<std::vector<std::string>>& names,
                              const std::optional<std::string>& table);
  Object explain(ExplainOptions options);
  Object origin(const std::string& target, OriginOptions options);
  Object profile(ProfileRequest request);
  /// The losses and the warnings since the last call.
  Object take_notices();
  Object traces();
  /// Those that the query's groups select.
  Object event_types();
  Object table_names();
  void close();

 private:
  struct Open;

  /// Any failure closes the cursor, as it may have left the reader half way through a step.
  template <class Work>
  auto use(const Work& work);
  /// Lets other threads run, and throws for a signal or a close().
  void poll();
  void release();

  std::unique_ptr<Open> open_;
  const std::function<void()> poll_ = [this] { poll(); };
  const unsigned fork_count_at_open_ = fork_count();
  uint64_t next_yield_ns_ = 0;
  bool is_busy_ = false;
  bool is_closed_ = false;
};

}  // namespace weft::python
