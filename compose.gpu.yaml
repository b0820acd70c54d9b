# docker compose -f compose.yaml -f compose.gpu.yaml up --build --detach
services:
  mien:
    build:
      target: gpu
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
