# Three nodes with TLS on one host. See docs/deploy.md.
name: dfnode

x-container: &container
  image: ${DFNODE_IMAGE:-dfnode}
  pull_policy: never # build it, or pull it yourself: "dfnode" in a public registry is not this project's
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-node: &node
  <<: *container
  restart: unless-stopped
  stop_grace_period: 30s
  mem_limit: ${DFNODE_MEMORY:-2g}
  depends_on:
    certs: {condition: service_completed_successfully}
  environment:
    DFNODE_DATA: /data
    DFNODE_LISTEN: 0.0.0.0:7400
    DFNODE_JOIN: n1:7400,n2:7400,n3:7400
    DFNODE_EXPECT: "3"
    DFNODE_TLS_DIR: /tls
  healthcheck:
    test: [CMD, dfnode, ready, --timeout=3s]
    interval: 5s
    timeout: 5s
    start_period: 1m

# A node sees its own credentials, and not the CA's key.
x-node-tls: &node-tls
  {type: volume, source: pki, target: /tls, read_only: true, volume: {subpath: node, nocopy: true}}

services:
  certs:
    <<: *container
    command: [certs, init, --if-missing, "--host=n1,n2,n3"]
    network_mode: none
    environment:
      DFNODE_PKI: /pki
    volumes: [pki:/pki]

  n1:
    <<: *node
    command: [serve, --id=n1, --advertise=n1]
    volumes: [n1:/data, *node-tls]
    ports: [127.0.0.1:7400:7400, 127.0.0.1:7403:7403]

  n2:
    <<: *node
    command: [serve, --id=n2, --advertise=n2]
    volumes: [n2:/data, *node-tls]
    ports: [127.0.0.1:7410:7400, 127.0.0.1:7413:7403]

  n3:
    <<: *node
    command: [serve, --id=n3, --advertise=n3]
    volumes: [n3:/data, *node-tls]
    ports: [127.0.0.1:7420:7400, 127.0.0.1:7423:7403]

  # docker compose run --rm admin status
  admin:
    <<: *container
    profiles: [tools]
    command: [status]
    environment:
      DFNODE_ENDPOINTS: n1:7400,n2:7400,n3:7400
      DFNODE_TLS_DIR: /tls
    volumes:
      - {type: volume, source: pki, target: /tls, read_only: true, volume: {subpath: admin, nocopy: true}}

volumes:
  pki:
  n1:
  n2:
  n3:
