#pragma once

#include <memory>
#include <vector>

#include <weft/event.hpp>

#include "model/arena.hpp"

namespace weft::model {

using detail::Record;

/// A run of one stream's records, in the order stored. Batches are used again and again, so that reading
/// allocates nothing once they have grown. A few hundred records keep a batch in the cache.
struct Batch {
  /// A record whose type is null stands for a loss.
  std::vector<Record> records;
  /// For whatever the records point to: bytes read from the file, decoded values and stacks.
  Arena arena;
  std::vector<Warning> warnings;

  /// The reader fills in what the loss's trace and stream say about it. The loss is ordered at `time_ns`.
  void add_loss(int64_t time_ns, uint64_t position, const Loss& loss) {
    const Loss* const stored = new (arena.allocate<Loss>(1)) Loss(loss);
    records.push_back({.time_ns = time_ns,
                       .data = reinterpret_cast<const std::byte*>(stored),
                       .position = position,
                       .cpu = loss.cpu.value_or(-1)});
  }

  void clear() {
    records.clear();
    arena.clear();
    warnings.clear();
  }
};

inline const Loss& loss_of(const Record& record) { return *reinterpret_cast<const Loss*>(record.data); }

}  // namespace weft::model
