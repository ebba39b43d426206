#pragma once

#include <array>

#include "formats/ftrace/page.hpp"
#include "formats/tracedat/schema.hpp"

namespace weft::tracedat {

/// Gives events the stacks that ftrace records after them. An interrupt's events can come between the two, so
/// a stack goes to the last event of its own thread and level of interrupt.
class StackJoiner {
 public:
  /// The batch's records are those of the pages to come that were wanted, and must not move.
  StackJoiner(const Schema& schema, ftrace::Machine machine, model::Batch& batch)
      : schema_(schema), machine_(machine), batch_(batch) {}

  /// Takes the batch's pages in order, and then a few more.
  void add_page(ftrace::PageWalker walker);
  /// For a page that is skipped.
  void forget_events() { owners_ = {}; }

 private:
  struct Owner {
    model::Record* record = nullptr;
    uint64_t thread = 0;
  };

  void attach(const Owner& owner, const RecordKind& kind, ftrace::Bytes record);

  const Schema& schema_;
  ftrace::Machine machine_;
  model::Batch& batch_;
  size_t next_record_ = 0;
  std::array<Owner, 4> owners_;  ///< For a task, a soft interrupt, a hard one and an NMI.
};

inline const RecordKind& kind_of(const Schema& schema, ftrace::Bytes record, ftrace::Machine machine) {
  return schema.kinds[std::min<size_t>(record.size() >= 2 ? machine.load16(record.data()) : SIZE_MAX,
                                       schema.kinds.size() - 1)];
}

}  // namespace weft::tracedat
