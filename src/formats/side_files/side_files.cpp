#include "formats/side_files/side_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include <weft/stack.hpp>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "base/plain_text.hpp"
#include "base/text.hpp"

namespace weft::side_files {
namespace {

constexpr const char* mappings_folder = "mappings/";
/// The top byte of a named frame's number.
constexpr uint64_t frame_tag = 0x70;
constexpr unsigned frame_tag_shift = 56;

std::string jit_map_name(uint64_t pid) { return fmt::format("perf-{}.map", pid); }

void append_lines(std::string& text, std::string_view lines) {
  text += lines;
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
}

/// Reads the files, wherever they are kept.
class SideFiles : public model::CodeSource {
 public:
  explicit SideFiles(bool may_grow) : may_grow_(may_grow) {}

  std::vector<model::Mapping> read_mappings() final {
    std::vector<model::Mapping> mappings;
    for (const std::string& name : list(mappings_folder)) {
      const std::string lines = read_more(mappings_folder + name);
      for (std::string_view rest = lines; !rest.empty();) {
        if (auto mapping = parse_mapping(take_until(rest, '\n'))) mappings.push_back(std::move(*mapping));
      }
    }
    return mappings;
  }

  std::vector<std::string> read_kernel_symbols() final {
    std::vector<std::string> tables;
    // The symbols of stacks that were recorded through tracefs are in "kallsyms", with those of the messages.
    for (const char* name : {kernel_symbols_file, "kallsyms"}) {
      if (std::string lines = read_more(name); !lines.empty()) tables.push_back(std::move(lines));
    }
    return tables;
  }

  std::vector<uint64_t> jit_processes() const final {
    std::vector<uint64_t> pids;
    for (const std::string& name : list("")) {
      const std::optional<uint64_t> pid = number_after(name, "perf-");
      if (pid && name == jit_map_name(*pid)) pids.push_back(*pid);
    }
    return pids;
  }

  std::string jit_map(uint64_t pid) const final { return plain_text(read(jit_map_name(pid), 0)); }

  std::string frame_table() const final { return plain_text(read(frames_file, 0)); }

  std::span<const Frame> user_frames(uint64_t /*pid*/, uint64_t address) final {
    if (address >> frame_tag_shift != frame_tag) return {};
    // The recorder logs a frame before it writes the first event that has it.
    if (!frames_.contains(address)) read_frames();
    const auto found = frames_.find(address);
    return found != frames_.end() ? std::span(&found->second, 1) : std::span<Frame>();
  }
  std::span<const Frame> kernel_frames(uint64_t address) final { return user_frames(0, address); }

 private:
  void read_frames() {
    const auto keep = [&](std::string_view text) -> std::string_view { return *texts_.emplace(text).first; };
    const std::string lines = read_more(frames_file);
    for (std::string_view rest = lines; !rest.empty();) {
      const auto parsed = parse_frame(take_until(rest, '\n'));
      if (!parsed) continue;
      const auto& [number, frame] = *parsed;
      frames_[number] = {.symbol = keep(frame.symbol),
                         .module = keep(frame.module),
                         .file = keep(frame.file),
                         .line = frame.line};
    }
  }

  /// `folder` is empty, or ends with a slash.
  virtual std::vector<std::string> list(const std::string& folder) const = 0;
  /// Empty if the file is missing, or is nothing that weft can have written.
  virtual std::string read(const std::string& name, uint64_t offset) const = 0;

  /// The lines that are new. In a file that may grow, a last line with no end is left for the next call.
  std::string read_more(const std::string& name) {
    uint64_t& offset = read_sizes_[name];
    std::string text = read(name, offset);
    if (may_grow_) text.resize(text.find_last_of("\r\n") + 1);
    offset += text.size();
    return plain_text(std::move(text));
  }

  bool may_grow_;
  std::map<std::string, uint64_t> read_sizes_;
  std::unordered_map<uint64_t, Frame> frames_;
  std::set<std::string> texts_;
};

class FolderFiles final : public SideFiles {
 public:
  FolderFiles(std::string folder, bool may_grow) : SideFiles(may_grow), folder_(std::move(folder) + '/') {}

  std::string binaries_folder() const override { return folder_ + side_files::binaries_folder; }

 private:
  std::vector<std::string> list(const std::string& folder) const override {
    return list_folder(folder_ + folder);
  }

  std::string read(const std::string& name, uint64_t offset) const override {
    constexpr off_t max_bytes = off_t{1} << 30;
    const std::string path = folder_ + name;
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > max_bytes ||
        static_cast<uint64_t>(status.st_size) <= offset)
      return {};
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (::lseek(file.get(), static_cast<off_t>(offset), SEEK_SET) < 0) return {};
    return read_all(file.get()).value_or("");
  }

  std::string folder_;
};

class StoredFiles final : public SideFiles {
 public:
  explicit StoredFiles(const Files& files) : SideFiles(false), files_(files) {}

 private:
  std::vector<std::string> list(const std::string& folder) const override {
    std::vector<std::string> names;
    for (const auto& [path, text] : files_) {
      if (path.starts_with(folder)) names.push_back(path.substr(folder.size()));
    }
    return names;
  }

  std::string read(const std::string& name, uint64_t offset) const override {
    const auto found = files_.find(name);
    return found != files_.end() ? found->second.substr(offset) : "";
  }

  const Files& files_;
};

}  // namespace

std::optional<model::Mapping> parse_mapping(std::string_view line) {
  const auto take_number = [&](int base) { return leading_number(take_until(line, ' '), base); };
  const auto time_ns = take_number(10);
  const auto pid = take_number(10);
  const auto begin = take_number(16);
  const auto end = take_number(16);
  const auto offset = take_number(16);
  const auto bias = take_number(16);
  std::string_view identity = take_until(line, ' ');
  if (identity == "-") identity = {};
  // An identity becomes part of paths.
  const bool is_plain = identity.find_first_not_of("0123456789abcdeft.") == std::string_view::npos &&
                        !identity.starts_with('.');
  if (!time_ns || !pid || !begin || !end || !offset || *end <= *begin || !is_plain) return {};
  return model::Mapping{*time_ns,         *pid, *begin, *end, *offset, bias, std::string(identity),
                        std::string(line)};
}

std::string format_mapping(const model::Mapping& mapping) {
  std::string path = mapping.path;
  std::ranges::replace(path, '\n', '?');
  return fmt::format("{} {} {:x} {:x} {:x} {} {} {}\n", mapping.since_ns, mapping.pid, mapping.begin,
                     mapping.end, mapping.offset, mapping.bias ? fmt::format("{:x}", *mapping.bias) : "-",
                     mapping.identity.empty() ? "-" : mapping.identity, path);
}

uint64_t number_of(const NamedFrame& frame) {
  uint64_t hash = frame.line;
  for (const std::string_view text : {frame.module, frame.symbol, frame.file})
    hash = std::rotl(hash * 0x9e3779b97f4a7c15, 31) ^ std::hash<std::string_view>()(text);
  return frame_tag << frame_tag_shift | hash >> (64 - frame_tag_shift);
}

std::optional<std::pair<uint64_t, NamedFrame>> parse_frame(std::string_view line) {
  const auto number = leading_number(take_until(line, '\t'), 16);
  const auto source_line = leading_number(take_until(line, '\t'));
  NamedFrame frame = {take_until(line, '\t'), take_until(line, '\t'), line};
  if (!number || !source_line || frame.module.empty()) return {};
  frame.line = static_cast<uint32_t>(*source_line);
  return std::pair(*number, frame);
}

std::string format_frame(const NamedFrame& frame) {
  std::string line = fmt::format("{:x}\t{}", number_of(frame), frame.line);
  for (const std::string_view text : {frame.module, frame.symbol, frame.file}) {
    line += '\t';
    for (const char letter : text) line += letter == '\t' || letter == '\n' || letter == '\r' ? '?' : letter;
  }
  return line + '\n';
}

std::unique_ptr<model::CodeSource> open_folder(std::string folder, bool may_grow) {
  return std::make_unique<FolderFiles>(std::move(folder), may_grow);
}

std::unique_ptr<model::CodeSource> open_stored(const Files& files) {
  return std::make_unique<StoredFiles>(files);
}

void add_mapping(Files& files, const model::Mapping& mapping) {
  files["mappings/all"] += format_mapping(mapping);
}

void add_kernel_symbols(Files& files, std::string_view lines) {
  append_lines(files[kernel_symbols_file], lines);
}

void add_frames(Files& files, std::string_view lines) {
  if (!lines.empty()) append_lines(files[frames_file], lines);
}

void add_jit_map(Files& files, uint64_t pid, std::string_view lines) {
  append_lines(files[jit_map_name(pid)], lines);
}

}  // namespace weft::side_files
