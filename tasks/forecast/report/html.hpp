#pragma once

#include <string>
#include <string_view>
#include <vector>

/// The pieces of a report page. Each function returns markup, and escapes the text that it takes.
namespace halograph::report {

std::string escaped(std::string_view text);

/// `content` is markup.
std::string card(std::string_view title, std::string_view remark, std::string_view content);
std::string section(std::string_view title, std::string_view remark, std::string_view cards);

/// The first row is the heading.
std::string table(const std::vector<std::vector<std::string>>& rows);

std::string page(std::string_view title, std::string_view body);

}  // namespace halograph::report
