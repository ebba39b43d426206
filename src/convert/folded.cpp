// Folded stacks, which flame graph tools read: a line for each chain of calls, outermost first, and its
// weight.

#include "convert/profile_writer.hpp"

namespace weft::convert {
namespace {

class FoldedWriter final : public ProfileWriter {
 public:
  using ProfileWriter::ProfileWriter;

 private:
  void write(const Profile& profile, const std::vector<uint64_t>& counts) override {
    std::string line;
    std::vector<size_t> ends = {0};
    for (const auto& [node, depth] : walk_tree(profile)) {
      ends.resize(depth + 1);
      line.resize(ends.back());
      if (depth != 0) line += ';';
      for (const char letter : profile.functions[profile.tree[node].function].name)
        line += letter == ';' ? ':' : static_cast<unsigned char>(letter) < ' ' ? '?' : letter;
      ends.push_back(line.size());
      if (counts[node] != 0) job_.write(line.append(" ").append(std::to_string(counts[node])).append("\n"));
    }
  }
};

}  // namespace

std::unique_ptr<Writer> make_folded_writer(const Job& job) { return std::make_unique<FoldedWriter>(job); }

}  // namespace weft::convert
