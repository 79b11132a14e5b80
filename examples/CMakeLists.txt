add_executable(tenfold-demo demo.cc)
target_link_libraries(tenfold-demo PRIVATE tenfold::client)
