#include <fcntl.h>
#include <poll.h>

#include <cstdio>
#include <iostream>
#include <sstream>
#include <vector>

#include <halograph/datasets/atomic_file.hpp>
#include <halograph/datasets/visible_text.hpp>

#include "store/destination.hpp"

namespace halograph {
namespace {

using Write = std::function<void(std::ostream&)>;

/// Writes to an open descriptor from where that stands, and throws at the first failure.
class DescriptorBuffer final : public std::streambuf {
 public:
  DescriptorBuffer(const Destination& destination, int descriptor)
      : destination_(destination), descriptor_(descriptor) {
    setp(bytes_.data(), bytes_.data() + bytes_.size());
  }

 private:
  int sync() override {
    for (const char* next = pbase(); next != pptr();) {
      const ssize_t written = ::write(descriptor_, next, pptr() - next);
      if (written >= 0) {
        next += written;
      } else if (errno == EAGAIN) {
        pollfd room{descriptor_, POLLOUT, 0};
        ::poll(&room, 1, -1);
      } else if (errno != EINTR) {
        destination_.check(written);
      }
    }
    setp(pbase(), epptr());
    return 0;
  }

  int overflow(int letter) override {
    sync();
    return letter == traits_type::eof() ? 0 : sputc(static_cast<char>(letter));
  }

  const Destination& destination_;
  int descriptor_;
  std::vector<char> bytes_ = std::vector<char>(std::size_t{1} << 18U);
};

void write_to(const Destination& destination, int descriptor, const Write& write) {
  DescriptorBuffer buffer(destination, descriptor);
  std::ostream out(&buffer);
  out.exceptions(std::ios::badbit);
  if (::isatty(descriptor) != 0) {
    std::ostringstream text;
    write(text);
    out << visible_text(text.view());
  } else {
    write(out);
  }
  buffer.pubsync();
}

}  // namespace

void write_atomically(const std::filesystem::path& path, const Write& write) {
  const Destination destination(path);
  if (destination.descriptor) {
    // What the program has printed so far comes first.
    std::cout.flush();
    std::fflush(stdout);
    write_to(destination, *destination.descriptor, write);
  } else if (destination.is_stream) {
    const Descriptor stream(
        ::open(destination.file.c_str(), O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC));
    destination.check(stream.get());
    write_to(destination, stream.get(), write);
  } else {
    const Temporary temporary(destination);
    write_to(destination, temporary.descriptor(), write);
    temporary.commit();
  }
}

}  // namespace halograph
