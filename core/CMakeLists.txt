tenfold_folder(tenfold_core . absl::inlined_vector absl::statusor absl::str_format absl::strings)
# Only headers, which users of the installed SDK need not have.
target_link_libraries(tenfold_core PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
# Debian's Abseil includes <ciso646>, of which GCC 16 warns in every file. This is its include guard.
target_compile_definitions(tenfold_core PUBLIC _GLIBCXX_CISO646)
