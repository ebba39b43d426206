#pragma once

#include <memory>
#include <span>
#include <vector>

#include <weft/value.hpp>

#include "present/text/output.hpp"

namespace weft::sql {

enum class ResultFormat : uint8_t { text, csv, jsonl };

/// Writes the rows of one result. A cell is a number, a string or absent.
class ResultPrinter {
 public:
  virtual ~ResultPrinter() = default;
  virtual void print(std::span<const Value> cells) = 0;
  virtual void finish() {}
};

std::unique_ptr<ResultPrinter> make_result_printer(ResultFormat format, const std::vector<std::string>& names,
                                                   present::Output& output);

}  // namespace weft::sql
