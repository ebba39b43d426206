#include "present/events/json_fields.hpp"
#include "present/events/losses.hpp"
#include "present/events/printer.hpp"

namespace weft::present {
namespace {

class JsonlPrinter : public Printer {
 public:
  JsonlPrinter(const Reader& reader, Symbolizer& symbolizer, Output& output)
      : output_(output), fields_(reader, symbolizer), has_many_traces_(reader.traces().size() > 1) {}

  void print(const Event& event) override {
    JsonWriter json(output_);
    json.begin_object();
    json.member("ts", event.type().has_time ? std::optional(event.time_ns()) : std::nullopt);
    fields_.put_name(json.key("event").raw(), event);
    json.member("cpu", event.cpu());
    json.member("pid", event.pid());
    json.member("tid", event.tid());
    json.key("comm").text_or_null(event.comm());
    fields_.put_fields(json.key("fields").raw(), event);
    fields_.put_context(json.key("context").raw(), event);

    message_.clear();
    if (event.append_message(message_)) json.member("message", message_);
    if (!event.instance().empty()) json.member("instance", event.instance());
    if (has_many_traces_) json.member("trace", event.trace());
    json.end_object();
    output_.end_line();
  }

  void print(const Loss& loss) override {
    JsonWriter json(output_);
    json.object([&] {
      json.member("ts", loss.begin_ns);
      write_loss(json, loss);
    });
    output_.end_line();
  }

 private:
  Output& output_;
  JsonFields fields_;
  bool has_many_traces_;
  std::string message_;
};

}  // namespace

std::unique_ptr<Printer> make_jsonl_printer(const Reader& reader, Symbolizer& symbolizer, Output& output) {
  return std::make_unique<JsonlPrinter>(reader, symbolizer, output);
}

}  // namespace weft::present
