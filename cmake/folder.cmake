# Compensated sums need every product and sum rounded as written, hence no contraction.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-ffp-contract=off>")

# Makes the library `target` from the .cc files under `folder`, linked to the remaining arguments.
#
# Its headers are "tenfold/<path from the root>/name.h". They are found through an include
# directory that holds a link to this folder alone, so only a target that links it can include them.
function(tenfold_folder target folder)
  cmake_path(ABSOLUTE_PATH folder NORMALIZE)
  string(REGEX REPLACE "/$" "" folder ${folder})
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE relative)
  set(include ${PROJECT_BINARY_DIR}/include/${target})
  cmake_path(GET relative PARENT_PATH parent)
  file(MAKE_DIRECTORY ${include}/tenfold/${parent})
  file(CREATE_LINK ${folder} ${include}/tenfold/${relative} SYMBOLIC)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(sources)
    add_library(${target} STATIC ${sources})
    set(scope PUBLIC)
  else()
    add_library(${target} INTERFACE)
    set(scope INTERFACE)
  endif()
  target_include_directories(${target} ${scope} $<BUILD_INTERFACE:${include}>)
  target_link_libraries(${target} ${scope} ${ARGN})
endfunction()
