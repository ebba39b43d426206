#pragma once

#include "formats/tracedat/page_source.hpp"
#include "formats/tracedat/schema.hpp"

namespace weft::tracedat {

/// What the streams of one file share.
struct SharedState {
  explicit SharedState(std::string path) : storage(std::move(path)), prefetcher(storage) {}

  /// How to treat the records of one id, in the form that the inner loop wants.
  struct Route {
    const EventType* type = nullptr;  ///< Null if it is not wanted.
    uint8_t traits = 0;
  };
  static constexpr uint8_t stack_trait = 1;
  static constexpr uint8_t unknown_trait = 2;
  static constexpr uint8_t noted_trait = 4;

  Storage storage;
  Prefetcher prefetcher;
  Contents contents;
  Schema schema;
  std::vector<Route> routes;  ///< As schema.kinds.
  std::vector<uint8_t> routed_wishes;
};

/// The records of one CPU in one instance.
class CpuStream final : public model::Stream {
 public:
  CpuStream(const model::Trace& owner, SharedState& shared, const Buffer& buffer, const CpuData& data,
            size_t block_bytes);

  void start(const model::Request& request) override;
  bool read(model::Batch& batch) override;

 private:
  struct PageSummary {
    uint64_t last_time = 0;
    bool has_stacks = false;
    bool has_unknown = false;
  };

  int64_t to_ns(uint64_t time) const;
  std::optional<uint64_t> first_time(const Page* page) const;
  std::optional<int64_t> block_start_ns(size_t number);
  size_t first_block_after(int64_t time_ns);
  void read_pages(size_t first, size_t end, model::Batch& batch);
  bool read_page(PagePlace place, const Page& page, model::Batch& batch);
  PageSummary add_records(ftrace::PageWalker& walker, const Page& page, uint64_t position,
                          model::Batch& batch) const;
  bool is_out_of_line(PagePlace place, std::optional<uint64_t> before, uint64_t page_time,
                      uint64_t last_time);
  void add_loss(PagePlace place, ftrace::PageWalker walker, uint64_t position, model::Batch& batch);
  void warn_of_page(const Page& page, const char* problem, model::Batch& batch);

  SharedState& shared_;
  ftrace::PageLayout layout_;
  PageSource pages_;
  model::Request request_;
  size_t block_ = 0;
  size_t pages_done_ = 0;  ///< In this block, from its start or in reverse from its end.
  bool is_done_ = false;
  bool has_stacks_ = false;
  bool has_warned_of_unknown_ = false;
  bool has_warned_of_time_ = false;
  bool follows_bad_page_ = false;
  std::vector<const Page*> valid_pages_;  ///< Those of the current batch.
};

}  // namespace weft::tracedat
