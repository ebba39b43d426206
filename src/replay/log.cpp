#include "replay/log.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <zstd.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/units.hpp"

namespace weft::replay {
namespace {

constexpr size_t max_warnings = 50;

std::string log_path(const std::string& trace) { return fmt::format("{}/{}", trace, log_name); }

Descriptor open_log(const std::string& trace) {
  Descriptor file(::open(log_path(trace).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file) return file;
  const int code = errno;
  const char* const remedy = "record some with: weft itrace FUNCTION -- COMMAND";
  if ((code == ENOENT || code == ENOTDIR) && ::access(trace.c_str(), F_OK) == 0) {
    throw Error(ENODATA, fmt::format("the trace '{}' holds no instructions", trace), {}, remedy);
  }
  throw errno_error(code, fmt::format("cannot open the trace '{}'", trace),
                    code == EACCES ? "ask its owner for access, or use sudo" : remedy);
}

}  // namespace

bool Log::exists_in(const std::string& trace) { return ::access(log_path(trace).c_str(), F_OK) == 0; }

Log::Log(const std::string& trace) : Log(open_log(trace), log_path(trace)) {}

Log::Log(Descriptor file, std::string path) : file_(std::move(file)), path_(std::move(path)) {
  scan();
  uint64_t count = 0;
  for (TracedCall& call : calls_) call.first_index = std::exchange(count, count + call.instructions);
}

bool Log::read_header(Frame& frame, uint64_t file_size) const {
  const FrameHeader& header = frame.header;
  return ::pread(file_.get(), &frame.header, sizeof header, static_cast<off_t>(frame.offset)) ==
             sizeof header &&
         header.magic == frame_magic && header.checksum == header.compute_checksum() &&
         header.stored_bytes <= max_frame_bytes && header.depth <= max_depth &&
         frame.offset + sizeof header + header.stored_bytes <= file_size;
}

void Log::scan() {
  struct stat status{};
  ::fstat(file_.get(), &status);
  const auto file_size = static_cast<uint64_t>(status.st_size);
  for (Frame frame; frame.offset < file_size;
       frame.offset += sizeof frame.header + frame.header.stored_bytes) {
    const FrameHeader& header = frame.header;
    if (!read_header(frame, file_size))
      return warn(frame.offset, "the instruction log is cut or damaged from here on");
    if (header.kind >= FrameKind::changes && header.kind <= FrameKind::times) continue;
    if (header.kind == FrameKind::code) {
      unread_code_.push_back(frame);
    } else if (header.kind == FrameKind::begin && header.call == calls_.size() + 1) {
      add_call(frame);
    } else if (header.kind == FrameKind::path && header.call - 1 < calls_.size()) {
      paths_[header.call - 1].push_back(frame);
      calls_[header.call - 1].instructions += header.instructions;
      calls_[header.call - 1].end_ns = static_cast<int64_t>(header.time_ns);
    } else if (header.kind == FrameKind::end && header.call - 1 < calls_.size() &&
               header.detail <= static_cast<uint32_t>(TracedCall::End::crashed)) {
      end_call(frame);
    } else {
      warn(frame.offset, "a frame of the instruction log makes no sense");
    }
    frame.sides_offset = frame.offset + sizeof header + header.stored_bytes;
  }
  const auto is_cut = [](const TracedCall& call) { return call.end == TracedCall::End::cut_short; };
  if (std::ranges::any_of(calls_, is_cut))
    warn(file_size, "the instruction log ends in the middle of a call");
}

void Log::add_call(const Frame& frame) {
  const std::string bytes = read_text(frame).value_or("");
  Decoder decoder(bytes);
  TracedCall& call = calls_.emplace_back();
  call.number = frame.header.call;
  call.begin_ns = call.end_ns = static_cast<int64_t>(frame.header.time_ns);
  call.pid = decoder.number<int64_t>();
  call.tid = decoder.number<int64_t>();
  call.function = decoder.text();
  const auto flags = decoder.number<uint8_t>();
  call.is_whole_thread = (flags & whole_thread_flag) != 0;
  call.has_memory = (flags & memory_flag) != 0;
  call.has_times = (flags & times_flag) != 0;
  paths_.emplace_back();
}

void Log::end_call(const Frame& frame) {
  const std::string bytes = frame.header.stored_bytes != 0 ? read_text(frame).value_or("") : "";
  Decoder decoder(bytes);
  TracedCall& call = calls_[frame.header.call - 1];
  call.end = static_cast<TracedCall::End>(frame.header.detail);
  call.end_ns = static_cast<int64_t>(frame.header.time_ns);
  call.signal = decoder.number<int32_t>();
  call.dropped_instructions = decoder.number<uint64_t>();
  call.net_ns = decoder.number<int64_t>();
}

const TracedCall& Log::call(uint64_t number) const {
  if (number - 1 < calls_.size()) return calls_[number - 1];
  throw Error(ENOENT, fmt::format("there is no call {}", number),
              fmt::format("the trace holds {}", format_count_of(calls_.size(), "call")),
              "calls are numbered from 1; 'weft itrace --calls N' records more");
}

const Code& Log::code() {
  for (const Frame& frame : std::exchange(unread_code_, {})) {
    const std::optional<std::string> bytes = read_text(frame);
    if (bytes && code_.decode(*bytes)) continue;
    if (bytes) warn(frame.offset, "the code in the instruction log is damaged from here on");
    break;
  }
  return code_;
}

bool Log::read(const Frame& frame, const std::function<void*(size_t size_bytes)>& allocate) {
  thread_local const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> decompressor(ZSTD_createDCtx(),
                                                                                     ZSTD_freeDCtx);
  if (!decompressor) throw std::bad_alloc();
  const size_t stored_bytes = frame.header.stored_bytes;
  const auto stored = std::make_unique_for_overwrite<char[]>(stored_bytes);
  const auto offset = static_cast<off_t>(frame.offset + sizeof frame.header);
  if (::pread(file_.get(), stored.get(), stored_bytes, offset) == static_cast<ssize_t>(stored_bytes)) {
    const size_t size = ZSTD_getFrameContentSize(stored.get(), stored_bytes);
    if (size <= max_frame_bytes &&
        ZSTD_decompressDCtx(decompressor.get(), allocate(size), size, stored.get(), stored_bytes) == size)
      return true;
  }
  warn(frame.offset, "a frame of the instruction log is damaged");
  return false;
}

void Log::read_side(const Frame& path, FrameKind kind, Buffer<uint8_t>& contents) {
  for (Frame side = {.offset = path.sides_offset}; read_header(side, path.offset);
       side.offset += sizeof side.header + side.header.stored_bytes) {
    if (side.header.kind == kind && read(side, contents)) return;
  }
  contents.clear();
}

std::optional<std::string> Log::read_text(const Frame& frame) {
  Buffer<uint8_t> contents;
  return read(frame, contents) ? std::optional(std::string(contents.text())) : std::nullopt;
}

void Log::warn(uint64_t offset, std::string message) {
  const std::lock_guard lock(*warning_mutex_);
  const auto is_same = [&](const Warning& warning) { return warning.offset == offset; };
  if (warnings_.size() >= max_warnings || std::ranges::any_of(warnings_, is_same)) return;
  warnings_.push_back({path_, offset, std::move(message), true});
  if (on_warning_) on_warning_(warnings_.back());
}

void Log::on_warning(std::function<void(const Warning&)> handler) {
  on_warning_ = std::move(handler);
  if (on_warning_) std::ranges::for_each(warnings_, std::ref(on_warning_));
}

std::string_view name_of(TracedCall::End end) {
  constexpr std::array names = {"cut_short", "returned", "unwound",     "reached", "limited",
                                "exited",    "replaced", "interrupted", "crashed"};
  return names.at(static_cast<size_t>(end));
}

std::string_view name_of(GapReason reason) {
  constexpr std::array names = {"rseq", "vdso", "unreadable", "damaged", "parked"};
  return names.at(static_cast<size_t>(reason <= GapReason::parked ? reason : GapReason::damaged));
}

}  // namespace weft::replay
