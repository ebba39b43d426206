#pragma once

#include <weft/arrow.h>

#include "reader/stripes.hpp"
#include "tables/catalog.hpp"

namespace weft::tables {

struct ArrowBatch : reader::Part {
  ArrowBatch() = default;
  ArrowBatch(const ArrowBatch&) = delete;
  ~ArrowBatch() override {
    if (array.release != nullptr) array.release(&array);
  }

  ArrowArray array = {};  ///< A structure, with a child for each column.
};

/// A table's rows as Arrow's batches, which are made on several cores where that pays.
class ArrowBatches {
 public:
  struct Request {
    /// Is called once for each thread, on that thread.
    std::function<const Table&(Catalog&)> table;
    std::optional<std::vector<std::string>> columns;
    Options options;
  };

  /// It takes over the reader, as Source does. Throws Error for an unknown table or column.
  ArrowBatches(Reader& reader, Request request);
  ~ArrowBatches();

  void describe(ArrowSchema& schema) const;
  /// Null at the end. No batch is empty.
  std::unique_ptr<ArrowBatch> next();

 private:
  class Maker;

  reader::Stripes::MakeHelper helper_maker() const;

  const Request request_;
  Reader& reader_;
  const reader::Selection selection_;
  const std::unique_ptr<Maker> own_;
  std::optional<reader::Stripes> stripes_;  ///< From the first batch on.
};

}  // namespace weft::tables
