#include "symbols/code_file.hpp"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/auxv.h>

#include <algorithm>
#include <atomic>

#include "base/bytes.hpp"

namespace weft::symbols {
namespace {

constexpr uint64_t code_page_bytes = 4096;
/// The dynamic loader's entry point has no table, and makes its calls within this many bytes.
constexpr uint64_t entry_code_bytes = 80;

uint64_t next_salt() {
  static std::atomic<uint64_t> count = 0;
  return ++count << 40;
}

unwind::Region region_of(const std::string& bytes, uint64_t address) {
  return {reinterpret_cast<const uint8_t*>(bytes.data()), address, bytes.size()};
}

}  // namespace

CodeFile::CodeFile(const ElfFile& file, std::string path)
    : path_(std::move(path)),
      identity_(file.identity()),
      salt_(next_salt()),
      size_(file.bytes().size()),
      entry_address_(file.entry_address()),
      segments_(file.segments()) {
  if (file.descriptor() < 0) {
    image_ = file.bytes();
  } else {
    descriptor_.reset(::fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0));
  }
  if (!file.is_x86_64()) return;
  for (const ElfFile::Segment& segment : segments_) {
    if (segment.type == PT_GNU_EH_FRAME)
      header_extent_ = {segment.address, segment.offset, segment.file_size};
  }
  if (const auto section = file.section(".eh_frame")) {
    frames_extent_ = {section->address, static_cast<uint64_t>(section->bytes.data() - file.bytes().data()),
                      section->bytes.size()};
  }
}

/// A copy, since a mapping would fault if the file were cut short while we record.
std::string CodeFile::read(const Extent& extent) const {
  if (extent.offset > size_ || extent.size > size_ - extent.offset) return {};
  if (!descriptor_) return image_.substr(std::min(extent.offset, image_.size()), extent.size);
  std::string bytes(extent.size, '\0');
  const ssize_t count =
      ::pread(descriptor_.get(), bytes.data(), bytes.size(), static_cast<off_t>(extent.offset));
  return static_cast<size_t>(count) == bytes.size() ? bytes : std::string();
}

std::unique_ptr<ElfFile> CodeFile::reopen() const {
  auto file = descriptor_ ? ElfFile::open(fmt::format("/proc/self/fd/{}", descriptor_.get())) : nullptr;
  return file && file->identity() == identity_ ? std::move(file) : nullptr;
}

std::string CodeFile::read_whole(uint64_t max_bytes) const {
  return size_ > max_bytes || (descriptor_ && !reopen()) ? std::string() : read({.size = size_});
}

bool CodeFile::is_program() const {
  // A program names its loader, or is static.
  return std::ranges::count(segments_, uint32_t{PT_INTERP}, &ElfFile::Segment::type) != 0 ||
         std::ranges::count(segments_, uint32_t{PT_DYNAMIC}, &ElfFile::Segment::type) == 0;
}

void CodeFile::load_tables() {
  has_tables_ = true;
  header_bytes_ = read(header_extent_);
  tables_.header = region_of(header_bytes_, header_extent_.address);
  if (frames_extent_.size == 0 && !header_bytes_.empty()) {
    // The section headers have been stripped.
    const uint64_t address = unwind::frames_address_in(tables_.header);
    for (const ElfFile::Segment& segment : segments_) {
      const uint64_t skipped = address - segment.address;
      if (segment.type == PT_LOAD && skipped < segment.file_size) {
        frames_extent_ = {address, segment.offset + skipped, segment.file_size - skipped};
      }
    }
  }
  frames_bytes_ = read(frames_extent_);
  tables_.frames = region_of(frames_bytes_, frames_extent_.address);
  if (!header_bytes_.empty()) return;
  unwind::Fde fde;
  for (uint64_t entry = tables_.frames.address; read_fde(tables_.frames, entry, fde);
       entry = fde.next_entry) {
    if (fde.begin < fde.end) index_.emplace_back(fde.begin, entry);
  }
  std::ranges::sort(index_);
}

unwind::Rule CodeFile::rule_at(uint64_t address) {
  if (!has_tables_) load_tables();
  unwind::Rule rule;
  unwind::Fde fde;
  if (index_.empty()) {
    rule = find_rule(tables_, address);
  } else if (const auto after = std::ranges::upper_bound(index_, std::pair(address, UINT64_MAX));
             after != index_.begin() && read_fde(tables_.frames, after[-1].second, fde) &&
             address < fde.end) {
    rule = rule_from(fde, address);
  }
  if (rule.step == unwind::Step::none) {
    if (!other_tables_) other_tables_.emplace(reopen(), path_);
    rule = other_tables_->rule_at(address);
  }
  const bool is_at_entry = entry_address_ != 0 && address - entry_address_ < entry_code_bytes;
  return rule.step == unwind::Step::none && is_at_entry ? unwind::Rule{.step = unwind::Step::outermost}
                                                        : rule;
}

std::optional<uint64_t> CodeFile::bias_of(uint64_t begin, uint64_t end, uint64_t offset) const {
  for (const ElfFile::Segment& segment : segments_) {
    const bool overlaps = offset < segment.offset + segment.file_size &&
                          (segment.offset & -code_page_bytes) < offset + (end - begin);
    if (segment.type == PT_LOAD && (segment.flags & PF_X) != 0 && overlaps) {
      return begin - offset + segment.offset - segment.address;
    }
  }
  return std::nullopt;
}

std::unique_ptr<ElfFile> open_vdso() {
  const auto* const image = reinterpret_cast<const char*>(::getauxval(AT_SYSINFO_EHDR));
  if (image == nullptr) return nullptr;
  const auto header = load<Elf64_Ehdr>(image);
  return ElfFile::from_bytes({image, header.e_shoff + size_t{header.e_shnum} * header.e_shentsize});
}

}  // namespace weft::symbols
