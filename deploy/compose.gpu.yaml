# Over compose.yaml, for a host with NVIDIA's container toolkit. `./dev up --cuda` adds it.
services:
  tenfold:
    image: tenfold:cuda
    build:
      args:
        CUDA: "ON"
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
