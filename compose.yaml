# One public host: mien, PostgreSQL, a TURN server and a TLS proxy. See docs/deployment.md.
# It reads .env, which may also hold any other MIEN_* setting.
name: mien

services:
  mien:
    build:
      context: .
      target: cpu
      args: [PIP_INDEX_URL, PIP_EXTRA_INDEX_URL, EXTRAS]
    env_file: [{path: .env, required: false}]
    environment:
      MIEN_PUBLIC_URL: https://${DOMAIN:?the DNS name of this host}
      MIEN_PUBLIC_ADDRESSES: ${PUBLIC_IP:?the IPv4 address of this host on the internet}
      MIEN_MEDIA_PORTS: ${MIEN_MEDIA_PORTS:-20000-20099}
      MIEN_TRUSTED_PROXIES: 172.30.0.11
      MIEN_TURN_URLS: turn:${DOMAIN}:3478,turn:${DOMAIN}:3478?transport=tcp
      MIEN_TURN_SECRET: ${MIEN_TURN_SECRET:?make one with openssl rand -hex 32}
      MIEN_API_KEY: ${MIEN_API_KEY:?make one with openssl rand -hex 32}
      MIEN_SECRET_KEY: ${MIEN_SECRET_KEY:?make one with openssl rand -hex 32}
      MIEN_DATABASE_URL: postgresql://mien:${POSTGRES_PASSWORD}@database/mien
      MIEN_LOG_FORMAT: ${MIEN_LOG_FORMAT:-json}
    ports:
      - ${MIEN_MEDIA_PORTS:-20000-20099}:${MIEN_MEDIA_PORTS:-20000-20099}/udp
    volumes:
      - data:/data
      - models:/models
      - engines:/models/engines
    networks:
      front: {ipv4_address: 172.30.0.10}
      back: {}
    # It stops before these do, so they carry its calls while it drains.
    depends_on:
      database: {condition: service_healthy}
      proxy: {condition: service_started}
      turn: {condition: service_started}
    stop_grace_period: 1m${MIEN_DRAIN_SECONDS:-25}s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    logging: &bounded {driver: local}

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: mien
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 32}
    volumes:
      - database:/var/lib/postgresql/data
    networks: [back]
    healthcheck:
      # By TCP, since while it makes the database it answers on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mien]
      interval: 5s
      start_period: 1m
    restart: unless-stopped
    logging: *bounded

  proxy:
    image: caddy:2
    environment:
      DOMAIN: ${DOMAIN}
      UPSTREAM: 172.30.0.10:8000
    ports: ["80:80", "443:443"]
    volumes:
      - ./deploy/Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    networks:
      front: {ipv4_address: 172.30.0.11}
    restart: unless-stopped
    logging: *bounded

  turn:
    # Its minor versions remove options. The makers never change a tag that ends in a revision.
    image: coturn/coturn:4.18.0-r0
    # The image's own command asks a third party for this host's address.
    command: [-c, /etc/coturn/mien.conf]
    configs: [{source: turn, target: /etc/coturn/mien.conf}]
    ports: ["3478:3478", "3478:3478/udp"]
    networks:
      front: {ipv4_address: 172.30.0.12}
    restart: unless-stopped
    logging: *bounded

configs:
  turn:
    content: |
      realm=${DOMAIN}
      use-auth-secret
      static-auth-secret=${MIEN_TURN_SECRET}
      # It relays to mien and nowhere else. What is sent to the public address goes straight there.
      denied-peer-ip=0.0.0.0-255.255.255.255
      denied-peer-ip=::-ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff
      allowed-peer-ip=172.30.0.10
      external-ip=${PUBLIC_IP}/172.30.0.10
      no-tcp-relay
      no-stun
      no-tls
      no-cli
      # Relays for one session, and bytes a second for one relay.
      user-quota=100
      max-bps=1500000
      log-file=stdout

networks:
  front:
    ipam:
      config: [{subnet: 172.30.0.0/24}]
  back:
    internal: true

volumes:
  data:
  models:
  engines:
  database:
  certificates:
