#include "import/text.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <utility>

#include <halograph/kernels/error.hpp>

#include "import/limits.hpp"

namespace halograph {
namespace {

constexpr std::size_t read_bytes = std::size_t{1} << 20U;
/// The last block has at least this much, so that a footer lies within it.
constexpr std::size_t held_back = std::size_t{1} << 16U;

}  // namespace

void refuse_encoding(const Input& input, std::int64_t line) {
  const std::string& encoding = input.layout().encoding;
  fail_at(input.path(), line,
          fmt::format("this is not {} text. Save the file as CSV in UTF-8, or give its --encoding, "
                      "such as windows-1252 or utf-16",
                      encoding.empty() ? "UTF-8" : encoding));
}

Text::Text(Input input, Notes& notes) : input_(std::move(input)), notes_(notes) {
  if (input_.content() != Content::text && input_.content() != Content::matrix_market) {
    fail_at(input_.path(), 0,
            fmt::format("text is needed here, but this is {}",
                        input_.content() == Content::hdf5 ? "an HDF5 file" : "a NumPy array"));
  }
  if (const std::string& encoding = input_.layout().encoding; !encoding.empty()) {
    iconv_t handle = iconv_open("UTF-8", encoding.c_str());
    if (reinterpret_cast<std::intptr_t>(handle) == -1) {
      throw Error(
          fmt::format("there is no encoding {}: give one that `iconv -l` lists, such as utf-8, "
                      "utf-16, windows-1252 or shift_jis",
                      shown(encoding)));
    }
    converter_.reset(handle, iconv_close);
  }
  refill();
  if (ahead_.starts_with("\xef\xbb\xbf")) ahead_.erase(0, 3);
}

void Text::convert() {
  char* from = unconverted_.data();
  std::size_t left = unconverted_.size();
  std::size_t room = 4 * left;
  ahead_.resize(ahead_.size() + room);
  char* to = &ahead_[ahead_.size() - room];
  const bool stopped =
      iconv(converter_.get(), &from, &left, &to, &room) == static_cast<std::size_t>(-1);
  // A read may end within a character.
  if (stopped && (errno == EILSEQ || (errno == EINVAL && drained_))) refuse_encoding(input_, 0);
  ahead_.resize(ahead_.size() - room);
  unconverted_.erase(0, unconverted_.size() - left);
}

void Text::refill() {
  std::size_t kept = ahead_.size();
  const std::size_t size = std::clamp(kept, block_bytes, read_bytes);
  drained_ = input_.append_to(converter_ ? unconverted_ : ahead_, size) < size;
  if (converter_) convert();
  if (after_return_ || ahead_.find('\r', kept) != std::string::npos) {
    for (const char letter : std::string_view(ahead_).substr(kept)) {
      if (!std::exchange(after_return_, letter == '\r') || letter != '\n')
        ahead_[kept++] = after_return_ ? '\n' : letter;
    }
    ahead_.resize(kept);
  }
  if (drained_ && !ahead_.empty() && ahead_.back() != '\n') ahead_ += '\n';
}

bool Text::append_to(std::string& block) {
  std::size_t end = 0;
  while (!drained_ && (ahead_.size() < read_bytes ||
                       (end = ahead_.rfind('\n', ahead_.size() - held_back) + 1) == 0)) {
    if (std::ssize(ahead_) > longest_line + std::int64_t{held_back})
      fail_at(input_.path(), 0, "a line is longer than the limit of 64 MiB");
    refill();
  }
  if (drained_) end = ahead_.size();
  block.append(ahead_, 0, end);
  ahead_.erase(0, end);
  if (end > 0 && !input_.layout().skipped_lines.empty()) skip_lines(block, block.size() - end);
  return end > 0;
}

void Text::skip_lines(std::string& block, std::size_t first) {
  std::vector<std::size_t> starts;
  for (std::size_t at = first; at < block.size(); at = block.find('\n', at) + 1)
    starts.push_back(at);
  const std::int64_t before = std::exchange(lines_, lines_ + std::ssize(starts));
  // Empty lines at the end do not count.
  const std::int64_t filled =
      std::ranges::lower_bound(starts, block.find_last_not_of(",;\t \n") + 1) - starts.begin();
  std::vector<std::int64_t> places;
  for (const std::int64_t line : input_.layout().skipped_lines) {
    if (line < 0 && ended() && line < -filled)
      fail_at(input_.path(), 0, fmt::format("--skip-lines {} is too far from the end", line));
    if (line < 0 && ended()) places.push_back(filled + line);
    if (line > before && line <= lines_) places.push_back(line - before - 1);
  }
  std::ranges::sort(places, std::greater());
  places.erase(std::unique(places.begin(), places.end()), places.end());
  for (const std::int64_t place : places) {
    const std::size_t length = block.find('\n', starts[place]) - starts[place];
    notes_.push_back(fmt::format("Skipped line {}: {}.", before + place + 1,
                                 shown(std::string_view(block).substr(starts[place], length))));
    block.erase(starts[place], length);
  }
}

}  // namespace halograph
