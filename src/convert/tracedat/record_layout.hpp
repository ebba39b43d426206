#pragma once

#include "base/byte_buffer.hpp"
#include "convert/sources.hpp"
#include "formats/tracedat/notes.hpp"
#include "present/text/output.hpp"

namespace weft::convert {

/// A format with nothing but the fields that start every record, which take `common_bytes`.
ftrace::EventFormat blank_format(std::string system, std::string name);
constexpr size_t common_bytes = 8;
constexpr size_t flags_offset = 2;
constexpr size_t thread_offset = 4;

/// How the events of one type become ftrace records. A kernel event keeps the kernel's format, with any
/// further contexts after its fields. Any other gets a format that trace-cmd prints as NAME=VALUE.
class RecordLayout {
 public:
  RecordLayout(const Job& job, const EventType& type, unsigned long_bytes);

  /// Whether an event's own bytes are the record already.
  bool is_verbatim() const { return is_verbatim_; }
  /// Fills in all but the record's id and thread.
  void encode(const Event& event, ByteBuffer& record) const;

  ftrace::EventFormat format;
  tracedat::EventNote note;

 private:
  struct Step {
    const Field* source;
    ftrace::Field target;
    bool is_encoded = false;
  };

  bool adopt(const ftrace::EventFormat& kernel_format, const EventType& type);
  void add_others(const EventType& type);
  /// Returns the field's part of the print format, and the arguments for that.
  std::pair<std::string, std::string> add_field(const Field& source, bool is_context);
  /// Returns false if a value had to be cut.
  bool put_fields(const Event& event, size_t max_text_bytes, ByteBuffer& record) const;
  bool put_value(const Value& value, const Step& step, size_t max_text_bytes, size_t end,
                 ByteBuffer& record) const;

  const Job& job_;
  mutable present::Output text_;  ///< A value as `weft report` prints it.
  std::vector<Step> steps_;
  uint32_t fixed_bytes_ = common_bytes;
  bool is_verbatim_ = false;
};

}  // namespace weft::convert
