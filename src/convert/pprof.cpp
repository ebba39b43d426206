// pprof's profile: one protobuf message, compressed with gzip. Its fields may come in any order, so each is
// written as soon as it is known.

#include <zlib.h>

#include <array>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "convert/profile_writer.hpp"
#include "reader/batch_hook.hpp"

namespace weft::convert {
namespace {

/// The numbers of the fields, from the messages of the same names in pprof's profile.proto.
namespace pprof {
struct Profile {
  enum : uint8_t { sample_type = 1, sample, mapping, location, function, string_table, duration_nanos = 10 };
};
struct ValueType {
  enum : uint8_t { type = 1, unit };
};
struct Sample {
  enum : uint8_t { location_id = 1, value };
};
struct Mapping {
  enum : uint8_t { id = 1, filename = 5, has_functions = 7, has_filenames, has_line_numbers };
};
struct Location {
  enum : uint8_t { id = 1, mapping_id, line = 4 };
};
struct Line {
  enum : uint8_t { function_id = 1, line };
};
struct Function {
  enum : uint8_t { id = 1, name, filename = 4 };
};
}  // namespace pprof

class PprofWriter final : public ProfileWriter {
 public:
  explicit PprofWriter(const Job& job) : ProfileWriter(job) {
    constexpr int gzip_window_bits = MAX_WBITS + 16, memory_level = 8;
    if (::deflateInit2(&gzip_, Z_BEST_SPEED, Z_DEFLATED, gzip_window_bits, memory_level,
                       Z_DEFAULT_STRATEGY) != Z_OK)
      throw std::bad_alloc();
    number_of("");
  }
  PprofWriter(const PprofWriter&) = delete;
  ~PprofWriter() override { ::deflateEnd(&gzip_); }

 private:
  using Encoder = protozero::pbf_writer;

  void write(const Profile& profile, const std::vector<uint64_t>& counts) override {
    const bool has_weight = profile.is_time() || !profile.weight_field.empty();
    if (!std::exchange(has_sample_types_, true)) add_sample_types(profile);
    const uint64_t first_id = location_count_ + 1;
    // pprof takes the first mapping for the program, so the outermost functions go first.
    const std::vector<Profile::NodeAtDepth> nodes = walk_tree(profile);
    for (const auto& [node, depth] : nodes) mapping_of(profile.functions[profile.tree[node].function].module);
    for (const Profile::Function& function : profile.functions) add_location(function);
    std::vector<uint64_t> chain;
    for (const auto& [node, depth] : nodes) {
      chain.resize(depth);
      chain.push_back(first_id + profile.tree[node].function);
      if (counts[node] == 0) continue;
      const std::array values = {counts[node], profile.tree[node].counts.self};
      add_message(pprof::Profile::sample, [&](Encoder& sample) {
        sample.add_packed_uint64(pprof::Sample::location_id, chain.rbegin(), chain.rend());
        sample.add_packed_uint64(pprof::Sample::value, values.begin(), values.begin() + (has_weight ? 2 : 1));
      });
    }
  }

  void end() override {
    if (seen_.end_ns > seen_.begin_ns)
      Encoder(pending_).add_uint64(pprof::Profile::duration_nanos,
                                   static_cast<uint64_t>(seen_.end_ns) - seen_.begin_ns);
    compress(Z_FINISH);
  }

  /// pprof shows the last, unless it is asked for another.
  void add_sample_types(const Profile& profile) {
    const auto add = [&](const std::string& type, const std::string& unit) {
      const uint64_t type_number = number_of(type), unit_number = number_of(unit);
      add_message(pprof::Profile::sample_type, [&](Encoder& value_type) {
        value_type.add_uint64(pprof::ValueType::type, type_number);
        value_type.add_uint64(pprof::ValueType::unit, unit_number);
      });
    };
    add(profile.subject == Profile::Subject::instructions ? "instructions" : "samples", "count");
    if (profile.is_time()) add("cpu", "nanoseconds");
    if (!profile.weight_field.empty()) add(profile.weight_field, "count");
  }

  void add_location(const Profile::Function& function) {
    const uint64_t id = ++location_count_;
    const uint64_t name = number_of(function.name), file = number_of(function.file);
    const uint64_t mapping = mapping_of(function.module);
    // With --lines, a function has a location for each line.
    const auto known = function_ids_.try_emplace({name, file, mapping}, id);
    if (known.second) {
      add_message(pprof::Profile::function, [&](Encoder& message) {
        message.add_uint64(pprof::Function::id, id);
        message.add_uint64(pprof::Function::name, name);
        message.add_uint64(pprof::Function::filename, file);
      });
    }
    add_message(pprof::Profile::location, [&](Encoder& location) {
      location.add_uint64(pprof::Location::id, id);
      location.add_uint64(pprof::Location::mapping_id, mapping);
      Encoder line(location, pprof::Location::line);
      line.add_uint64(pprof::Line::function_id, known.first->second);
      line.add_uint64(pprof::Line::line, function.line);
    });
  }

  /// 0 for no module.
  uint64_t mapping_of(const std::string& module) {
    if (module.empty()) return 0;
    const auto known = mapping_ids_.try_emplace(module, mapping_ids_.size() + 1);
    if (!known.second) return known.first->second;
    const uint64_t name = number_of(module);
    add_message(pprof::Profile::mapping, [&](Encoder& mapping) {
      mapping.add_uint64(pprof::Mapping::id, known.first->second);
      mapping.add_uint64(pprof::Mapping::filename, name);
      // Otherwise pprof would look for the file, and name the locations anew.
      mapping.add_bool(pprof::Mapping::has_functions, true);
      for (const uint32_t flag : {pprof::Mapping::has_filenames, pprof::Mapping::has_line_numbers})
        mapping.add_bool(flag, job_.symbols.wants_lines);
    });
    return known.first->second;
  }

  /// Its place in the table of strings.
  uint64_t number_of(const std::string& text) {
    const auto [entry, is_new] = strings_.try_emplace(text, strings_.size());
    if (is_new) Encoder(pending_).add_string(pprof::Profile::string_table, text);
    return entry->second;
  }

  void add_message(uint32_t field, const auto& fill) {
    {
      Encoder profile(pending_);
      Encoder message(profile, field);
      fill(message);
    }
    if (pending_.size() >= block_bytes) compress(Z_NO_FLUSH);
  }

  void compress(int flush) {
    reader::BatchHook::call();
    std::string block(block_bytes, '\0');
    gzip_.next_in = reinterpret_cast<Bytef*>(pending_.data());
    gzip_.avail_in = static_cast<uInt>(pending_.size());
    do {
      gzip_.next_out = reinterpret_cast<Bytef*>(block.data());
      gzip_.avail_out = block_bytes;
      ::deflate(&gzip_, flush);
      job_.write({block.data(), block_bytes - gzip_.avail_out});
    } while (gzip_.avail_out == 0);
    pending_.clear();
  }

  static constexpr uInt block_bytes = 64 * 1024;

  z_stream gzip_{};
  std::string pending_;
  std::map<std::string, uint64_t> strings_, mapping_ids_;
  std::map<std::array<uint64_t, 3>, uint64_t> function_ids_;
  uint64_t location_count_ = 0;
  bool has_sample_types_ = false;
};

}  // namespace

std::unique_ptr<Writer> make_pprof_writer(const Job& job) { return std::make_unique<PprofWriter>(job); }

}  // namespace weft::convert
