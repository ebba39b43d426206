#include "formats/ftrace/printer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cctype>

#include "base/text.hpp"
#include "formats/ftrace/binary_printk.hpp"
#include "formats/ftrace/page.hpp"
#include "formats/ftrace/print_program.hpp"

namespace weft::ftrace {
namespace {

void add_raw_array(Message& message, const Field& field, Bytes bytes) {
  const std::string_view text = as_c_string(bytes);
  const auto is_printable = [](unsigned char letter) {
    return std::isprint(letter) != 0 || std::isspace(letter) != 0;
  };
  const auto mentions = [&](const char* word) { return field.type.find(word) != std::string::npos; };
  if ((mentions("char") || mentions("u8") || mentions("s8")) && std::ranges::all_of(text, is_printable)) {
    message.add(text);
    return;
  }
  message.add("ARRAY[");
  add_bytes(message, bytes, ", ");
  message.add(']');
}

void add_raw_integer(Message& message, const Field& field, uint64_t value) {
  const bool is_long = field.type.find("long") != std::string::npos;
  const auto longs = static_cast<int8_t>(std::countr_zero(field.element_bytes) - 2);
  if (field.is_pointer || (is_long && (!field.is_signed || field.size == 4))) {
    message.add("0x");
    add_integer(message, {.letter = 'x', .longs = longs}, value);
  } else {
    add_integer(message,
                {.letter = field.is_signed ? 'd' : 'u',
                 .longs = longs,
                 .width = field.is_signed && field.size == 2 ? 2 : 0},
                value);
  }
}

class Printer final : public model::MessagePrinter {
 public:
  Printer(std::shared_ptr<const EventFormat> format, std::shared_ptr<const KernelTables> tables)
      : format_(std::move(format)),
        tables_(std::move(tables)),
        is_binary_printk_(format_->system == "ftrace" && format_->name == "bprint") {}

  MessageSource source() const { return {format_.get(), tables_.get()}; }

  bool can_print(const EventType& type) const {
    // call_once alone would cost a tenth of a short message.
    if (!is_compiled_.load(std::memory_order_acquire)) {
      std::call_once(compilation_, [&] { program_ = compile_print_format(*format_, type, *tables_); });
      is_compiled_.store(true, std::memory_order_release);
    }
    return program_.has_value();
  }

  void print(const Event& event, std::string& text) const override {
    Message message(text);
    if (is_binary_printk_) {
      add_binary_printk(message, event.value("ip").bits(), event.value("fmt").bits(),
                        bytes_of(event.value("buf")), *tables_);
    } else if (can_print(event.type())) {
      program_->run(event, *tables_, message);
    } else {
      add_raw_fields(message, event);
    }
    message.finish();
  }

  std::string_view function_at(uint64_t address) const override {
    const KernelSymbols::Symbol* const symbol = tables_->symbols().find(address);
    return symbol != nullptr ? symbol->name : "";
  }

 private:
  void add_raw_fields(Message& message, const Event& event) const {
    message.add("[FAILED TO PARSE]");
    for (const Field& field : format_->fields) {
      message.add(' ');
      message.add(field.name);
      message.add('=');
      const Value value = event.value(field.name);
      if (field.kind == FieldKind::integer) {
        add_raw_integer(message, field, value.is_integer() ? value.bits() : 0);
      } else {
        add_raw_array(message, field, bytes_of(value));
      }
    }
  }

  std::shared_ptr<const EventFormat> format_;
  std::shared_ptr<const KernelTables> tables_;
  bool is_binary_printk_;
  mutable std::atomic<bool> is_compiled_ = false;
  mutable std::once_flag compilation_;
  mutable std::optional<PrintProgram> program_;
};

}  // namespace

std::shared_ptr<const model::MessagePrinter> make_printer(std::shared_ptr<const EventFormat> format,
                                                          std::shared_ptr<const KernelTables> tables) {
  return std::make_shared<Printer>(std::move(format), std::move(tables));
}

MessageSource message_source_of(const EventType& type) {
  const auto* const printer = dynamic_cast<const Printer*>(type.printer.get());
  return printer != nullptr ? printer->source() : MessageSource();
}

bool may_print_symbols(const EventFormat& format) {
  return std::ranges::any_of(std::array{"%ps", "%pS", "%pf", "%pF"}, [&](const char* conversion) {
    return format.print_format.find(conversion) != std::string::npos;
  });
}

bool may_print_constant_strings(const EventFormat& format) {
  return format.print_format.find("%s") != std::string::npos &&
         std::ranges::any_of(format.fields,
                             [](const Field& field) { return field.type.ends_with("char *"); });
}

void attach_printers(model::Trace& trace, const SideFileReader& read) {
  const auto warn = [&](const std::string& name, std::string_view text, std::string_view events) {
    trace.warnings.push_back(
        {fmt::format("{}/weft/{}", trace.info.path, name),
         {},
         fmt::format("it {}, so {} events are shown as fields, without the kernel's message",
                     trim(text).empty() ? "is empty" : "cannot be parsed", events),
         true});
  };
  const std::optional<std::string> header_page = read("header_page");
  if (!header_page) return;
  const std::optional<PageLayout> layout = parse_header_page(*header_page, false);
  if (!layout) return warn("header_page", *header_page, "kernel");
  std::shared_ptr<const KernelTables> tables;
  for (EventType& type : trace.event_types) {
    // A tracepoint of the program's own may have the name of a kernel event, but never this context.
    const weft::Field* const flags = type.find("common_flags");
    const size_t colon = type.name.find(':');
    if (flags == nullptr || colon == std::string::npos || type.name.starts_with('.') ||
        type.name.find('/') != std::string::npos)
      continue;
    if (!tables) {
      const bool is_swapped = type.roles.tid.type && type.roles.tid.type->swapped;
      tables = std::make_shared<KernelTables>(
          Machine{is_swapped, layout->machine.long_bytes}, [read] { return read("kallsyms").value_or(""); },
          [read] { return read("printk_formats").value_or(""); });
    }
    const std::string system = type.name.substr(0, colon);
    const std::string name = "formats/" + system + '/' + type.name.substr(colon + 1);
    const std::optional<std::string> text = read(name);
    if (!text) continue;
    auto format = parse_event_format(system, *text, tables->machine());
    if (!format || text->find("print fmt:") == std::string::npos) {
      warn(name, *text, type.name);
      continue;
    }
    auto printer = std::make_shared<Printer>(std::make_shared<EventFormat>(std::move(*format)), tables);
    // Some of the kernel's own print formats cannot be compiled. The reader then shows the fields.
    if (printer->can_print(type)) type.printer = std::move(printer);
  }
}

}  // namespace weft::ftrace
