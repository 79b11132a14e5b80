file(GLOB sources CONFIGURE_DEPENDS src/*.cc)
add_library(tenfold_client STATIC ${sources})
add_library(tenfold::client ALIAS tenfold_client)
target_include_directories(tenfold_client PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(tenfold_client PUBLIC cxx_std_23)
target_link_libraries(tenfold_client PUBLIC tenfold_core absl::time PRIVATE tenfold_wire)
# So that a plugin or a Python extension can link the SDK too.
set_target_properties(tenfold_client tenfold_core tenfold_wire tenfold_proto PROPERTIES POSITION_INDEPENDENT_CODE ON)
