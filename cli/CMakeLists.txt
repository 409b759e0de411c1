find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

halograph_program(halograph
  SOURCES
    arguments.cpp data_arguments.cpp data_commands.cpp demo.cpp dispatch.cpp doctor.cpp
    file_progress.cpp json_output.cpp main.cpp model_arguments.cpp model_commands.cpp progress.cpp
    signals.cpp text_output.cpp
  PRIVATE CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
# Nothing here is hot, and its libraries are slow to optimise.
target_compile_options(halograph PRIVATE -O0)
