#include "analysis/read_through.hpp"

namespace weft::analysis {

void read_through(Reader& reader, const Callback<Event>& on_event, Callback<Loss> on_loss,
                  std::optional<int64_t> from_ns) {
  const auto follower = std::make_shared<Callback<Loss>>(std::move(on_loss));
  reader.follow_losses([weak = std::weak_ptr(follower)](const Loss& loss) {
    const auto current = weak.lock();
    return current && *current ? (*current)(loss) : Flow::proceed;
  });
  from_ns ? reader.seek(*from_ns) : reader.rewind();
  reader.iterate(on_event);
}

}  // namespace weft::analysis
