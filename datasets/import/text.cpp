#include <iconv.h>
#include <utf8proc.h>

#include <utility>

#include "import/input.hpp"

namespace halograph {
namespace {

constexpr std::size_t read_bytes = std::size_t{1} << 20U;
/// The last block has at least this much, so that a footer lies within it.
constexpr std::size_t held_back = std::size_t{1} << 16U;

}  // namespace

Text::Text(Input& input) : input_(input) {
  if (input.content != Content::text && input.content != Content::matrix_market)
    fail_at(input.path, 0, "text is needed here, but this is {}",
            input.content == Content::hdf5 ? "an HDF5 file" : "a NumPy array");
  if (input.layout.encoding.empty()) return;
  iconv_t handle = iconv_open("UTF-8", input.layout.encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(handle) == -1)
    throw Error(
        fmt::format("there is no encoding {}: give one that `iconv -l` lists, such as utf-8, "
                    "utf-16, windows-1252 or shift_jis",
                    shown(input.layout.encoding)));
  converter_.reset(handle, iconv_close);
}

void Text::refuse_encoding(std::int64_t line) const {
  fail_at(input_.path, line,
          "this is not {} text. Save the file as CSV in UTF-8, or give its --encoding, such as "
          "windows-1252 or utf-16",
          converter_ ? input_.layout.encoding : "UTF-8");
}

std::string Text::composed(std::string_view cell, std::int64_t line) const {
  std::optional<std::string> text = mapped_text(cell, UTF8PROC_COMPOSE);
  if (!text || cell.find('\0') != std::string_view::npos) refuse_encoding(line);
  return std::move(*text);
}

void Text::convert(std::string& block) {
  std::string& bytes = unconverted_;
  // The encoding may be meant for another file. Text in any other is hardly ever valid UTF-8 too,
  // unless it has zeros or escapes.
  const std::string_view lines(bytes.data(), ended_ ? bytes.size() : bytes.rfind('\n') + 1);
  if (!lines.empty() && lines.find('\0') == std::string::npos &&
      lines.find('\33') == std::string::npos && mapped_text(lines, 0)) {
    block += lines;
    bytes.erase(0, lines.size());
    return;
  }
  char* from = bytes.data();
  std::size_t left = bytes.size();
  std::size_t room = 4 * left;
  block.append(room, ' ');
  char* to = block.data() + block.size() - room;
  // A read may end within a character.
  if (iconv(converter_.get(), &from, &left, &to, &room) == SIZE_MAX && (errno == EILSEQ || ended_))
    refuse_encoding(0);
  block.resize(block.size() - room);
  bytes.erase(0, bytes.size() - left);
}

void Text::read_into(std::string& block) {
  const std::size_t first = block.size();
  std::string& bytes = converter_ ? unconverted_ : block;
  // A small file is not worth clearing a large buffer for.
  const std::size_t size = std::clamp(first, 2 * held_back, read_bytes);
  ended_ = input_.append_to(bytes, size) < size;
  if (converter_) convert(block);
  if (first == 0 && block.starts_with("\xef\xbb\xbf")) block.erase(0, 3);
  if (ended_ && !block.empty() && block.back() != '\n') block += '\n';
  // A carriage return alone ends a line, too. A search for each would be slow in Windows' files.
  char* const letters = block.data();
  for (std::size_t at = block.find('\r', std::max<std::size_t>(first, 1) - 1),
                   end = block.size() - 1;
       at < end; ++at)
    letters[at] = ((letters[at] == '\r') & (letters[at + 1] != '\n')) != 0 ? '\n' : letters[at];
  // These formats, Matrix Market's and KONECT's, mix tabs and spaces.
  const auto heads = [&](std::string_view start) { return input_.banner.starts_with(start); };
  if (input_.content == Content::matrix_market || heads("% sym") || heads("% asym") ||
      heads("% bip"))
    std::ranges::replace(block, '\t', ' ');
}

bool Text::append_to(std::string& block) {
  const std::size_t first = block.size();
  std::size_t end = first;
  for (block += ahead_; !ended_ && end <= first;) {
    if (block.size() - first > longest_line + held_back)
      fail_at(input_.path, 0, "a line is longer than the limit of 64 MiB");
    read_into(block);
    if (block.size() - first > read_bytes) end = block.rfind('\n', block.size() - held_back) + 1;
  }
  ahead_ = ended_ ? "" : block.substr(end);
  block.resize(block.size() - ahead_.size());
  if (block.size() > first && !input_.layout.skipped_lines.empty()) skip_lines(block, first);
  return block.size() > first;
}

void Text::skip_lines(std::string& block, std::size_t first) {
  std::vector<std::size_t> starts;
  for (std::size_t at = first; at < block.size(); at = block.find('\n', at) + 1)
    starts.push_back(at);
  const std::int64_t before = std::exchange(lines_, lines_ + std::ssize(starts));
  // Empty lines at the end do not count.
  const std::int64_t filled =
      std::ranges::lower_bound(starts, block.find_last_not_of(",;\t \r\n") + 1) - starts.begin();
  for (std::int64_t line : input_.layout.skipped_lines) {
    if (line < -filled && ended_)
      fail_at(input_.path, 0, "--skip-lines {} is too far from the end", line);
    if (line < 0 && ended_) line += before + filled + 1;
    if (line <= before || line > lines_) continue;
    const std::size_t start = starts[line - before - 1];
    const std::size_t length = block.find_first_of("\r\n", start) - start;
    input_.draft.note("Skipped line {}: {}.", line, shown(block.substr(start, length)));
    block.replace(start, length, length, ' ');
  }
}

}  // namespace halograph
