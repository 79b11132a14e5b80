# docs/deployment.md explains the arguments. `--target test` runs the tests on these libraries.
ARG BASE=debian:12-slim
ARG MICROMAMBA=mambaorg/micromamba:2.9.0

FROM ${MICROMAMBA} AS micromamba

FROM ${BASE} AS build
ARG CUDA=OFF
COPY --from=micromamba /bin/micromamba /usr/local/bin/
COPY --from=micromamba /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
ENV MAMBA_ROOT_PREFIX=/cache CCACHE_DIR=/cache/ccache CCACHE_COMPILERCHECK=content \
    CUDAHOSTCXX=/cuda/bin/g++ PATH=/toolchain/bin:/cuda/bin:/usr/local/bin:/usr/bin:/bin
COPY deploy/environment.yaml /
RUN --mount=type=cache,target=/cache micromamba create -q -y -p /toolchain -f /environment.yaml
# Apart from the rest, since nvcc needs an older GCC.
RUN --mount=type=cache,target=/cache [ "$CUDA" = OFF ] || \
    micromamba create -q -y -p /cuda -c conda-forge cuda-version=13.0 cuda-nvcc cuda-cudart-static cuda-cccl gxx=15
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/cache \
    cmake --preset image -DTENFOLD_CUDA="$CUDA" && cmake --build build/image -j "$(nproc)" -t tenfold
# The programs, with only those of the toolchain's libraries that they load.
RUN cmake --install build/image --component programs --strip && \
    ldd build/image/bin/* | awk '$3 ~ "^/toolchain/" { print $3 }' | xargs realpath -s | sort -u | xargs cp -L -t /opt/tenfold/lib/tenfold && \
    strip /opt/tenfold/lib/tenfold/libstdc++* /opt/tenfold/lib/tenfold/libgcc_s* && \
    ls /toolchain/conda-meta | sed -n 's/\.json$//p' > /opt/tenfold/share/doc/tenfold/built-with

FROM build AS test
RUN --mount=type=cache,target=/cache \
    micromamba install -q -y -p /toolchain -c conda-forge --freeze-installed gtest gmock python=3.14 pip && \
    python -m venv build/venv && \
    build/venv/bin/pip install -q --cert /etc/ssl/certs/ca-certificates.crt -r tests/requirements.txt ./client/python && \
    cmake build/image -DTENFOLD_BUILD_TESTS=ON && cmake --build build/image -j "$(nproc)" && \
    ctest --test-dir build/image --output-on-failure --no-tests=error -j "$(nproc)"

FROM ${BASE}
COPY --from=build /opt/tenfold /opt/tenfold
# The server refuses these addresses until it is given TLS and tokens, or --trusted-network.
ENV PATH=/opt/tenfold/bin:/usr/local/bin:/usr/bin:/bin \
    TENFOLD_LISTEN=[::]:50051 \
    TENFOLD_METRICS_LISTEN=[::]:9464 \
    TENFOLD_SOCKET=/tmp/tenfold.socket \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 65532:65532
EXPOSE 50051 9464
HEALTHCHECK --interval=10s --timeout=10s --start-period=5m \
  CMD ["tenfold", "--server", "unix:/tmp/tenfold.socket", "health"]
ENTRYPOINT ["tenfold-server"]
