#include <halograph/cli/command_line.hpp>

int main(int count, char** words) { return halograph::run_command_line(count, words); }
