# docker compose up --build
services:
  glasswood:
    build:
      context: .
      target: cpu
    image: glasswood:cpu
    ports:
      - ${GLASSWOOD_PUBLISH:-127.0.0.1:8000}:8000
    volumes:
      - ./models:/models:ro
    environment:
      # Set it to nothing for no default.
      GLASSWOOD_DEFAULT_MODEL: ${GLASSWOOD_DEFAULT_MODEL-penguins}
      GLASSWOOD_API_KEY:
      GLASSWOOD_WORKERS:
    # Give your own id if your umask keeps other users from reading the models.
    user: ${GLASSWOOD_USER:-10001:10001}
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    restart: unless-stopped
    # Longer than a request's deadline, so that a stop lets accepted requests finish.
    stop_grace_period: 70s
    # There is a line for each request. Podman lacks Docker's `local` driver.
    logging:
      driver: json-file
      options:
        max-size: 100m
