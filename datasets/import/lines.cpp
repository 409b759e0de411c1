#include "import/lines.hpp"

#include <fmt/format.h>
#include <iconv.h>
#include <utf8proc.h>

#include <cstring>

#include <halograph/kernels/error.hpp>

#include "import/limits.hpp"

namespace halograph {

Lines::Lines(Input input) : input_(std::move(input)) {
  if (input_.content() == Content::npy || input_.content() == Content::hdf5) {
    fail_at(path(), 0,
            fmt::format("text is needed here, but this is {}",
                        input_.content() == Content::npy ? "a NumPy array" : "an HDF5 file"));
  }
  if (!input_.encoding().empty()) {
    iconv_t handle = iconv_open("UTF-8", input_.encoding().c_str());
    if (reinterpret_cast<std::intptr_t>(handle) == -1) {
      throw Error(
          fmt::format("there is no encoding {}: give one that `iconv -l` lists, such as utf-8, "
                      "utf-16, windows-1252 or shift_jis",
                      shown(input_.encoding())));
    }
    converter_.reset(handle, iconv_close);
  }
  refill();
  if (buffer_.starts_with("\xef\xbb\xbf")) start_ = 3;
}

void Lines::refuse_encoding(std::int64_t line) const {
  fail_at(path(), line,
          fmt::format("this is not {} text. Save the file as CSV in UTF-8, or give its --encoding, "
                      "such as windows-1252 or utf-16",
                      converter_ ? input_.encoding() : "UTF-8"));
}

bool Lines::refill() {
  buffer_.erase(0, start_);
  start_ = 0;
  if (std::ssize(buffer_) > longest_line)
    fail_at(path(), number_ + 1, "the line is longer than the limit of 64 MiB");
  return converter_ ? refill_converted() : input_.append_to(buffer_, block_bytes) > 0;
}

bool Lines::refill_converted() {
  const bool more = input_.append_to(unconverted_, block_bytes) > 0;
  if (unconverted_.empty()) return false;
  char* from = unconverted_.data();
  std::size_t left = unconverted_.size();
  std::size_t room = 4 * left;
  buffer_.resize(buffer_.size() + room);
  char* to = &buffer_[buffer_.size() - room];
  const bool stopped =
      iconv(converter_.get(), &from, &left, &to, &room) == static_cast<std::size_t>(-1);
  // A block may end within a character.
  if (stopped && (errno == EILSEQ || (errno == EINVAL && !more))) refuse_encoding(0);
  buffer_.resize(buffer_.size() - room);
  unconverted_.erase(0, unconverted_.size() - left);
  return true;
}

/// macOS writes an accent apart from its letter, which would make two ids of one.
std::string_view Lines::composed(std::string_view line) {
  unsigned char bits = 0;
  for (const char byte : line) bits |= static_cast<unsigned char>(byte);
  if (bits < 0x80) return line;
  utf8proc_uint8_t* bytes = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(line.data()),
                                 std::ssize(line), &bytes, UTF8PROC_COMPOSE);
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  if (size == UTF8PROC_ERROR_NOMEM) throw std::bad_alloc();
  if (size < 0) refuse_encoding(number_);
  return composed_.assign(bytes, bytes + size);
}

bool Lines::next(std::string_view& line) {
  if (after_return_ && (start_ < buffer_.size() || refill()) && buffer_[start_] == '\n') ++start_;
  // The search also stops at a zero byte: the buffer's own at its end, or one in the file.
  std::size_t length = 0;
  do {
    length += std::strcspn(buffer_.c_str() + start_ + length, "\r\n");
  } while (start_ + length == buffer_.size() && refill());

  const bool last = start_ + length == buffer_.size();
  if (last && length == 0) return false;
  if (++number_ > most_rows) fail_at(path(), number_, "the limit is 2 billion lines");
  const char end = last ? '\n' : buffer_[start_ + length];
  if (end == '\0') refuse_encoding(number_);
  line = composed(std::string_view(buffer_).substr(start_, length));
  after_return_ = end == '\r';
  start_ += length + (last ? 0 : 1);
  return true;
}

}  // namespace halograph
