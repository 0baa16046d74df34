# Two replicas behind nginx, with Prometheus on port 9090:
# docker compose -f compose.yaml -f compose.replicas.yaml up --build
services:
  glasswood:
    ports: !reset []
    deploy:
      replicas: 2

  proxy:
    image: docker.io/library/nginx:1.28-alpine
    ports:
      - ${GLASSWOOD_PUBLISH:-127.0.0.1:8000}:8080
    volumes:
      - ./deploy/nginx.conf:/etc/nginx/conf.d/default.conf:ro
    depends_on:
      glasswood:
        condition: service_healthy
    restart: unless-stopped

  prometheus:
    image: docker.io/prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/alerts.yml:/etc/prometheus/alerts.yml:ro
    configs:
      - source: api-key
        target: /etc/prometheus/api-key
    restart: unless-stopped

configs:
  api-key:
    # A server that has no key ignores the one it is sent.
    content: ${GLASSWOOD_API_KEY:-none}
