add_executable(tenfold-demo demo.cc)
target_link_libraries(tenfold-demo PRIVATE tenfold::client)

# Listed here too, so that it is linted.
add_executable(variances EXCLUDE_FROM_ALL cmake/variances.cc)
target_link_libraries(variances PRIVATE tenfold::client)

add_executable(tenfold-jobs jobs/jobs.cc)
target_link_libraries(tenfold-jobs PRIVATE tenfold::client)
