#include "sql/percentiles.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <filesystem>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "sql/sqlite.hpp"

namespace weft::sql {
namespace {

/// Finds the numbers of given ranks. Each is stored as a key, an integer that sorts as the number does.
class RankedNumbers {
 public:
  void add(double number) {
    if (keys_.size() == max_held) spill();
    const auto bits = std::bit_cast<uint64_t>(number);
    keys_.push_back((bits & sign_bit) != 0 ? ~bits : bits | sign_bit);
    ++count_;
  }
  uint64_t count() const { return count_; }

  /// Rank 0 is the least. No number may be added afterwards.
  double at(uint64_t rank) {
    const uint64_t key = file_ ? spilled_key_at(rank) : held_key_at(rank);
    return std::bit_cast<double>((key & sign_bit) != 0 ? key ^ sign_bit : ~key);
  }

 private:
  static constexpr size_t max_held = 1 << 17;
  static constexpr uint64_t sign_bit = uint64_t{1} << 63;
  static constexpr unsigned digit_bits = 16;

  static Error file_error() {
    return errno_error(errno, "cannot keep a percentile's values in a temporary file",
                       "name a folder with room in TMPDIR");
  }

  void spill() {
    if (!file_) {
      std::string path = std::filesystem::temp_directory_path() / "weft-percentile-XXXXXX";
      file_.reset(::mkostemp(path.data(), O_CLOEXEC));
      if (!file_ || ::unlink(path.c_str()) != 0) throw file_error();
    }
    if (!write_all(file_.get(),
                   {reinterpret_cast<const char*>(keys_.data()), keys_.size() * sizeof(uint64_t)}))
      throw file_error();
    keys_.clear();
  }

  uint64_t held_key_at(uint64_t rank) {
    std::ranges::nth_element(keys_, keys_.begin() + static_cast<ptrdiff_t>(rank));
    return keys_[rank];
  }

  /// Each reading of the file gives the next digit of the key.
  uint64_t spilled_key_at(uint64_t rank) {
    spill();
    std::vector<uint64_t> block;
    uint64_t key = 0, known_mask = 0;
    for (unsigned shift = 64; shift != 0;) {
      shift -= digit_bits;
      std::vector<uint64_t> counts(1 << digit_bits);
      for (uint64_t done = 0; done < count_; done += block.size()) {
        block.resize(std::min<uint64_t>(max_held, count_ - done));
        const size_t bytes = block.size() * sizeof(uint64_t);
        if (::pread(file_.get(), block.data(), bytes, static_cast<off_t>(done * sizeof(uint64_t))) !=
            static_cast<ssize_t>(bytes))
          throw file_error();
        for (const uint64_t one : block)
          counts[one >> shift & (counts.size() - 1)] += (one & known_mask) == key ? 1 : 0;
      }
      uint64_t digit = 0;
      while (rank >= counts[digit]) rank -= counts[digit++];
      key |= digit << shift;
      known_mask |= (counts.size() - 1) << shift;
    }
    return key;
  }

  std::vector<uint64_t> keys_;  ///< Those that are not in the file.
  Descriptor file_;
  uint64_t count_ = 0;
};

struct Percentile {
  const char* name;
  int argument_count;
  double whole;  ///< The second argument that stands for the greatest value.
  bool interpolates;
};

constexpr Percentile percentiles[] = {{"median", 1, 1, true},
                                      {"percentile", 2, 100, true},
                                      {"percentile_cont", 2, 1, true},
                                      {"percentile_disc", 2, 1, false}};

struct PercentileGroup {
  double argument;
  RankedNumbers numbers = {};
};

bool is_sql_number(sqlite3_value* value) {
  return ::sqlite3_value_type(value) == SQLITE_INTEGER || ::sqlite3_value_type(value) == SQLITE_FLOAT;
}

void add_to_group(const Percentile& kind, PercentileGroup*& group, sqlite3_value** values) {
  const bool has_argument = kind.argument_count == 2;
  const double argument = has_argument ? ::sqlite3_value_double(values[1]) : 0.5;
  if ((has_argument && !is_sql_number(values[1])) || argument < 0 || argument > kind.whole ||
      (group != nullptr && group->argument != argument)) {
    throw std::runtime_error(
        fmt::format("the second argument of {}() must be one number from 0 to {}", kind.name, kind.whole));
  }
  if (::sqlite3_value_type(values[0]) == SQLITE_NULL) return;
  if (!is_sql_number(values[0])) throw std::runtime_error(fmt::format("{}() takes only numbers", kind.name));
  if (group == nullptr) group = new PercentileGroup{argument};
  group->numbers.add(::sqlite3_value_double(values[0]));
}

double percentile_of(const Percentile& kind, PercentileGroup& group) {
  const auto count = static_cast<double>(group.numbers.count());
  if (!kind.interpolates) {
    // The least value that has this share of them at or below it.
    auto rank = static_cast<uint64_t>(std::max(std::ceil(group.argument * count), 1.0)) - 1;
    if (rank != 0 && static_cast<double>(rank) / count >= group.argument) --rank;
    return group.numbers.at(rank);
  }
  const double place = group.argument * (count - 1) / kind.whole;
  const auto rank = static_cast<uint64_t>(place);
  const double low = group.numbers.at(rank), beyond = place - static_cast<double>(rank);
  return beyond > 0 ? std::lerp(low, group.numbers.at(rank + 1), beyond) : low;
}

/// Calls `work` with the function's kind and its group, which is null until it has a number.
void with_group(sqlite3_context* context, const auto& work) {
  auto** const group = static_cast<PercentileGroup**>(::sqlite3_aggregate_context(context, sizeof(void*)));
  if (group == nullptr) return ::sqlite3_result_error_nomem(context);
  try {
    work(*static_cast<const Percentile*>(::sqlite3_user_data(context)), *group);
  } catch (const std::exception& error) {
    ::sqlite3_result_error(context, error.what(), -1);
  }
}

void step_percentile(sqlite3_context* context, int /*count*/, sqlite3_value** values) {
  with_group(context,
             [&](const Percentile& kind, PercentileGroup*& group) { add_to_group(kind, group, values); });
}

void finish_percentile(sqlite3_context* context) {
  with_group(context, [&](const Percentile& kind, PercentileGroup* group) {
    const std::unique_ptr<PercentileGroup> owned(group);
    if (owned && owned->numbers.count() != 0) ::sqlite3_result_double(context, percentile_of(kind, *owned));
  });
}

}  // namespace

void add_percentiles(sqlite3* connection) {
  for (const Percentile& kind : percentiles) {
    check(connection, ::sqlite3_create_function(
                          connection, kind.name, kind.argument_count, SQLITE_UTF8 | SQLITE_INNOCUOUS,
                          const_cast<Percentile*>(&kind), nullptr, step_percentile, finish_percentile));
  }
}

}  // namespace weft::sql
