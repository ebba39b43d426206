#include "sql/result_printer.hpp"

#include <algorithm>
#include <utility>

#include "present/text/json.hpp"

namespace weft::sql {
namespace {

using present::Output;

/// Aligns the columns to fit the first rows, so that a long result need not be kept.
class AlignedPrinter final : public ResultPrinter {
 public:
  AlignedPrinter(const std::vector<std::string>& names, Output& output)
      : output_(output), columns_(names.size()) {
    for (const std::string& name : names) held_.push_back(present::plain(name));
  }

  void print(std::span<const Value> cells) override {
    for (size_t place = 0; place < cells.size(); ++place) {
      const Value& cell = cells[place];
      scratch_.truncate(0);
      if (cell.kind() == Kind::string) {
        present::put_plain(scratch_, cell.text());
        columns_[place].has_text |= !is_measured_;
      } else if (cell.has_value()) {
        present::put_json_value(scratch_, cell);
      }
      held_.emplace_back(scratch_.view());
    }
    if (is_measured_ || held_.size() > measured_rows * columns_.size()) finish();
  }

  void finish() override {
    for (size_t index = 0; index < held_.size() && !is_measured_; ++index) {
      size_t& width = columns_[index % columns_.size()].width;
      width = std::max(width, std::min(width_of(held_[index]), max_aligned_width));
    }
    is_measured_ = true;
    size_t spaces = 0;
    for (size_t index = 0; index < held_.size(); ++index) {
      const auto& [width, has_text] = columns_[index % columns_.size()];
      const size_t gap = width - std::min(width, width_of(held_[index]));
      if (!has_text) spaces += gap;
      // Spaces are written only once something follows them.
      if (!held_[index].empty()) output_.put_spaces(std::exchange(spaces, 0));
      output_.put(held_[index]);
      spaces += (has_text ? gap : 0) + 2;
      if ((index + 1) % columns_.size() != 0) continue;
      output_.end_line();
      spaces = 0;
    }
    held_.clear();
  }

 private:
  static constexpr size_t measured_rows = 1000, max_aligned_width = 80;
  struct Layout {
    size_t width = 0;
    bool has_text = false;
  };

  static size_t width_of(std::string_view text) {
    return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
  }

  Output& output_;
  Output scratch_;
  std::vector<Layout> columns_;
  std::vector<std::string> held_;  ///< Row after row.
  bool is_measured_ = false;
};

class CsvResultPrinter final : public ResultPrinter {
 public:
  CsvResultPrinter(const std::vector<std::string>& names, Output& output) : output_(output) {
    std::vector<Value> cells(names.size());
    std::ranges::transform(names, cells.begin(), [](const std::string& name) { return Value::string(name); });
    print(cells);
  }

  void print(std::span<const Value> cells) override {
    const size_t start = output_.size();
    for (const Value& cell : cells) {
      if (&cell != cells.data()) output_.put(',');
      if (cell.kind() == Kind::string) {
        present::put_csv_cell(output_, cell.text());
      } else if (cell.has_value()) {
        present::put_json_value(output_, cell);
      }
    }
    // Readers pass over an empty line.
    if (output_.size() == start) output_.put("\"\"");
    output_.end_line();
  }

 private:
  Output& output_;
};

class JsonResultPrinter final : public ResultPrinter {
 public:
  JsonResultPrinter(const std::vector<std::string>& names, Output& output) : output_(output) {
    std::vector<std::string> keys;
    for (std::string name : names) {
      // Of two equal keys, readers would keep only one.
      while (std::ranges::count(keys, name) != 0) name += '_';
      keys_.emplace_back(keys.emplace_back(name));
    }
  }

  void print(std::span<const Value> cells) override {
    present::JsonWriter json(output_);
    json.object([&] {
      for (size_t place = 0; place < cells.size(); ++place) json.member(keys_[place], cells[place]);
    });
    output_.end_line();
  }

 private:
  Output& output_;
  std::vector<present::JsonKey> keys_;
};

}  // namespace

std::unique_ptr<ResultPrinter> make_result_printer(ResultFormat format, const std::vector<std::string>& names,
                                                   Output& output) {
  if (format == ResultFormat::csv) return std::make_unique<CsvResultPrinter>(names, output);
  if (format == ResultFormat::jsonl) return std::make_unique<JsonResultPrinter>(names, output);
  return std::make_unique<AlignedPrinter>(names, output);
}

}  // namespace weft::sql
