# docker compose -f compose.yaml -f compose.gpu.yaml up --build
services:
  glasswood:
    build:
      target: gpu
    image: glasswood:gpu
    command: [serve, --device, cuda]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
