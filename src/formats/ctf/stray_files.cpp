#include "formats/ctf/stray_files.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "base/file_manager_metadata.hpp"
#include "formats/ctf/folder.hpp"
#include "formats/known_events/known_events.hpp"
#include "model/stream_name.hpp"

namespace weft::ctf {
namespace {

/// A file's name and first bytes.
struct FileHead {
  std::string_view name;
  std::string head;

  explicit FileHead(const Source& file)
      : name(std::string_view(file.path).substr(file.path.rfind('/') + 1)), head(256, '\0') {
    head.resize(file.read(0, std::as_writable_bytes(std::span(head))));
  }

  bool has_magic() const {
    return head.starts_with("\xc1\x1f\xfc\xc1") || head.starts_with("\xc1\xfc\x1f\xc1");
  }
  bool is_text() const {
    if (head.starts_with("\xff\xfe") && extension() == ".txt") return true;  // UTF-16
    return !head.empty() && std::ranges::all_of(head, [](unsigned char letter) {
      return letter >= ' ' || letter == '\n' || letter == '\r' || letter == '\t' || letter == '\033';
    });
  }
  std::string_view extension() const { return name.substr(std::min(name.rfind('.'), name.size())); }
  bool is_numbered() const { return name.back() >= '0' && name.back() <= '9'; }
};

/// What editors and file managers put after the name of a file that they copy.
constexpr std::string_view copy_marks = "~. (";

/// "metadata~", "metadata.orig", "metadata (1)", "#metadata#".
bool is_copy_of_metadata(std::string_view name) {
  return name.substr(0, name.find_first_of(copy_marks)) == "metadata" || name == "#metadata#";
}

/// Reading a stream's backup would double its events.
bool is_copy_of_stream(const FileHead& file, const std::map<std::string_view, const FileHead*>& by_name) {
  for (size_t end = 0; (end = file.name.find_first_of(copy_marks, end + 1)) != std::string_view::npos;) {
    const auto original = by_name.find(file.name.substr(0, end));
    if (original != by_name.end() && file.has_magic() && original->second->head.starts_with(file.head))
      return true;
  }
  return false;
}

/// For a file that does not start as a packet does, in another tracer's folder. `extensions` are those of the
/// files that do; there are none if the packets have no magic number.
bool is_unlike_a_stream(const FileHead& file, const std::set<std::string_view>& extensions) {
  if (file.is_numbered() && extensions.contains(file.extension())) return false;
  if (extensions.empty()) return file.is_text() && !file.extension().empty() && !file.is_numbered();
  // An extension of digits alone does not count as a file type.
  const bool has_type = file.extension().find_first_not_of(".0123456789") != std::string_view::npos;
  return has_type ? !extensions.contains(file.extension()) : file.is_text() && !file.is_numbered();
}

/// "user_cpu0", "user_lost1_12", "events00_cpu03".
bool is_weft_stream_name(std::string_view name) {
  return !model::parse_stream_name(name).source.empty() && name.back() != '_';
}

}  // namespace

void remove_stray_files(const Metadata& metadata, std::vector<std::unique_ptr<Source>>& files) {
  const bool is_weft = known_events::is_written_by_weft(metadata.environment);
  const auto has_weft_name = [](const auto& file) { return is_weft_stream_name(file->path); };
  if (is_weft && std::ranges::all_of(files, has_weft_name)) return;

  std::vector<FileHead> file_heads;
  file_heads.reserve(files.size());
  std::map<std::string_view, const FileHead*> by_name;
  std::set<std::string_view> extensions;
  for (const std::unique_ptr<Source>& file : files) {
    const FileHead& file_head = file_heads.emplace_back(*file);
    by_name[file_head.name] = &file_head;
  }
  for (const FileHead& file_head : file_heads) {
    if (file_head.has_magic() && !is_copy_of_stream(file_head, by_name))
      extensions.insert(file_head.extension());
  }
  std::set<const Source*> strays;
  for (size_t index = 0; index < files.size(); ++index) {
    const FileHead& file = file_heads[index];
    const bool is_stray =
        file.has_magic()
            ? is_copy_of_stream(file, by_name)
            : is_file_manager_metadata(file.name) || is_copy_of_metadata(file.name) ||
                  (is_weft ? !is_weft_stream_name(file.name) : is_unlike_a_stream(file, extensions));
    if (is_stray) strays.insert(files[index].get());
  }
  std::erase_if(files, [&](const std::unique_ptr<Source>& file) { return strays.contains(file.get()); });
}

}  // namespace weft::ctf
