# The server on one Docker host. docs/install.md has the three commands.
name: mayfly
services:
  mayfly:
    image: ${MAYFLY_IMAGE:-localhost/mayfly/server}
    # This container gets the socket, so its image is built here or pulled by hand.
    pull_policy: never
    build:
      context: ..
      dockerfile: packaging/Dockerfile
    # The group that owns the socket: stat -c %g /var/run/docker.sock, or 0 on Docker Desktop.
    group_add: ["${DOCKER_GID:-0}"]
    volumes:
      # mayfly: ignore docker-socket -- it starts the sandboxes, and runs no guest itself
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - data:/data
      # Another service mounts this volume to reach the socket of MAYFLY_DOCKER_SOCKET.
      - socket:/run/mayfly-server
    ports: ["127.0.0.1:8470:8470"]
    environment:
      MAYFLY_POLICY: ${MAYFLY_POLICY:-default}
      # Set it to /run/mayfly-server/docker.sock to offer a Docker socket. By default there is none.
      MAYFLY_DOCKER_SOCKET:
    user: "8470:8470"
    read_only: true
    cap_drop: [ALL]
    # Docker from a snap starts nothing that has this.
    security_opt: ["no-new-privileges:${MAYFLY_NO_NEW_PRIVILEGES:-true}"]
    mem_limit: 2g
    memswap_limit: 2g
    # Docker refuses more than the host has.
    cpus: ${MAYFLY_CPUS:-1}
    pids_limit: 4096
    restart: unless-stopped
    # Accepted requests finish first.
    stop_grace_period: 13m
volumes:
  data:
  socket:
