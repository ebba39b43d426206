#include "analysis/explain/sample_profile.hpp"

#include <gtest/gtest.h>

namespace weft::analysis {
namespace {

/// The functions that stay in a part where `hog`, which no typical span runs, has that many samples, and
/// `parse`, which takes 0.4 ms in each, has one.
std::string kept_functions(int64_t sample_ns, int64_t hog_samples) {
  Part part = {.cause = Cause::cpu, .ns = sample_ns * (hog_samples + 1)};
  part.samples = hog_samples + 1;
  if (hog_samples != 0)
    part.functions.push_back({.name = "hog", .ns = hog_samples * sample_ns, .typical_ns = 0});
  part.functions.push_back({.name = "parse", .ns = sample_ns, .typical_ns = 400'000});
  drop_chance_samples(part, 800'000);
  std::string names;
  for (const FunctionTime& function : part.functions) names += function.name + " ";
  return names;
}

TEST(ChanceSamples, ARareSampleInAShortUsualFunctionNamesNothing) {
  EXPECT_EQ(kept_functions(5'800'000, 0), "");
  EXPECT_EQ(kept_functions(10'000'000, 1), "hog ");
  EXPECT_EQ(kept_functions(6'900'000, 2), "hog ");
}

TEST(ChanceSamples, WithoutTypicalTimesTheMedianSpanDecides) {
  for (const int64_t median_ns : {50'000, 800'000}) {
    Part part = {.cause = Cause::cpu, .ns = 5'800'000};
    part.samples = 1;
    part.functions.push_back({.name = "any", .ns = part.ns});
    drop_chance_samples(part, median_ns);
    EXPECT_EQ(part.functions.empty(), median_ns == 800'000);
  }
}

TEST(ChanceSamples, FrequentSamplesAreAllKept) { EXPECT_EQ(kept_functions(1'000'000, 20), "hog parse "); }

}  // namespace
}  // namespace weft::analysis
