#include "base/packet_socket.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "base/descriptor.hpp"

namespace weft {
namespace {

// On two CPUs, a plain recv() misses about one packet in 20,000 of these.
TEST(PacketSocket, APacketComesBeforeTheHangUpThatFollowsIt) {
  std::atomic<int> handed = -1;
  const std::jthread sender([&](const std::stop_token& token) {
    while (!token.stop_requested()) {
      if (const Descriptor socket(handed.exchange(-1)); socket) ::send(socket.get(), "x", 1, MSG_NOSIGNAL);
    }
  });
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  while (std::chrono::steady_clock::now() < deadline) {
    int ends[2];
    ASSERT_EQ(::socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    const Descriptor socket(ends[0]);
    handed = ends[1];
    char letter = 0;
    ssize_t size = -1;
    while (size < 0) size = receive_packet(socket.get(), &letter, 1, MSG_DONTWAIT);
    ASSERT_EQ(size, 1);
  }
}

}  // namespace
}  // namespace weft
