# One mayfly on each node of a Docker Swarm, each on its own node's engine. See docs/fleet.md.
version: "3.8"
services:
  mayfly:
    image: ${MAYFLY_IMAGE:?name the image in a registry that you trust}
    # The second number is the group that owns the socket, which must be the same on every node.
    user: "8470:${DOCKER_GID:-0}"
    environment:
      MAYFLY_NODE_NAME: "{{.Node.Hostname}}"
      MAYFLY_KEYS: /run/secrets/keys
      MAYFLY_POLICY: ${MAYFLY_POLICY:-default}
    secrets: [keys]
    volumes:
      # mayfly: ignore docker-socket -- it starts the sandboxes, and runs no guest itself
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - data:/data
    # mayfly: ignore host-namespace -- the balancer must reach each node, not Swarm's routing mesh
    networks: [host]
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 13m
    deploy:
      mode: global
      update_config: {parallelism: 1, failure_action: rollback}
networks:
  host:
    external: true
    name: host
secrets:
  keys:
    external: true
    name: ${MAYFLY_KEYS_SECRET:-mayfly-keys}
volumes:
  data:
