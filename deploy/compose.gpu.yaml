# docker compose -f deploy/compose.yaml -f deploy/compose.gpu.yaml up -d
x-gpu: &gpu
  image: manyhop:gpu
  build: {context: .., dockerfile: deploy/Dockerfile.gpu}

services:
  first-key: *gpu
  manyhop:
    <<: *gpu
    shm_size: 8gb
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]
