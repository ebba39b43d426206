#pragma once

// Reading on every core, for work that does not depend on the order of the events.

#include <weft/reader.hpp>

#include "base/worker_pool.hpp"

namespace weft::reader {

/// Each is called with the number of the worker that calls it.
struct UnorderedCallbacks {
  std::function<void(size_t worker, const model::Stream& stream, std::span<const detail::Record> events)>
      on_events;
  std::function<void(size_t worker, const Loss& loss)> on_loss;
};

/// One pass over the selection of a reader that has no followers and is not live. Each worker takes a stream
/// at a time, if the formats and the selection allow that; otherwise the calling thread reads all. Warnings
/// arise on that thread.
void read_unordered(Reader& reader, WorkerPool& workers, const UnorderedCallbacks& callbacks);

}  // namespace weft::reader
