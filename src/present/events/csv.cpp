#include "present/events/json_fields.hpp"
#include "present/events/printer.hpp"
#include "present/text/escapes.hpp"

namespace weft::present {
namespace {

class CsvPrinter : public Printer {
 public:
  CsvPrinter(Reader& reader, Symbolizer& symbolizer, Output& output, const std::vector<std::string>& columns)
      : output_(output), fields_(reader, symbolizer) {
    for (const std::string& name : columns) columns_.push_back(reader.field("*", name));
    output_.put(columns.empty() ? "ts,event,cpu,pid,tid,comm,fields,context" : "ts,event,cpu,pid,tid,comm");
    for (const std::string& name : columns) put_text(name);
    output_.end_line();
  }

  void print(const Event& event) override {
    if (event.type().has_time) output_.put_signed(event.time_ns());
    put_text(event.name());
    put_id(event.cpu());
    put_id(event.pid());
    put_id(event.tid());
    put_text(event.comm());
    for (const FieldHandle column : columns_) put_value(event.value(column));
    if (columns_.empty()) {
      fields_.put_fields(json_, event);
      put_json();
      fields_.put_context(json_, event);
      put_json();
    }
    output_.end_line();
  }

  /// A table has no row for a loss.
  void print(const Loss&) override {}

 private:
  template <class Integer>
  void put_id(const std::optional<Integer>& id) {
    output_.put(',');
    if (id) output_.put_signed(*id);
  }

  void put_text(std::string_view text) {
    output_.put(',');
    put_csv_cell(output_, text);
  }

  void put_json() {
    put_text(json_.view());
    json_.truncate(0);
  }

  void put_value(const Value& value) {
    if (value.kind() == Kind::variant) return put_value(value.selected());
    if (value.kind() == Kind::string) return put_text(value.text());
    if (value.kind() > Kind::string) {
      put_json_value(json_, value);
      return put_json();
    }
    output_.put(',');
    if (value.has_value()) put_json_value(output_, value);
  }

  Output& output_;
  Output json_;
  JsonFields fields_;
  std::vector<FieldHandle> columns_;
};

}  // namespace

std::unique_ptr<Printer> make_csv_printer(Reader& reader, Symbolizer& symbolizer, Output& output,
                                          const std::vector<std::string>& columns) {
  return std::make_unique<CsvPrinter>(reader, symbolizer, output, columns);
}

}  // namespace weft::present
