# What the image is built with. Debian 12's gRPC lacks fixes for attacks that need no token.
channels: [conda-forge]
dependencies:
  - gxx=16
  - binutils
  - cmake=4.4
  - ninja
  - ccache
  - libgrpc=1.83
  - libhwy=1.4
  - prometheus-cpp=1.3
  - spdlog=1.17
  - cli11=2.7
  - nlohmann_json=3.12
  - libboost-devel=1.91
  - libcurl
  - zlib
