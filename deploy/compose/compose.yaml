# One site and its shore centre on one computer, published on loopback alone. In this folder: docker compose up -d --build
name: keelwatch

x-confined: &confined
  read_only: true
  tmpfs: ["/tmp:mode=1777,exec"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 40s
  logging: {driver: local}

x-keelwatch: &keelwatch
  <<: *confined
  image: localhost/keelwatch:0.2.0
  pull_policy: never
  working_dir: /etc/keelwatch

x-running: &running
  <<: *keelwatch
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9090/readyz')"]
    interval: 15s
    start_period: 2m
  depends_on:
    setup: {condition: service_completed_successfully}

x-mounts:
  - &settings ./settings:/etc/keelwatch:ro
  - &scripts ../chart/files:/scripts:ro
  - &evidence evidence:/data
  - &kafka kafka-password:/run/keelwatch/kafka:ro
  - &postgres postgres-password:/run/keelwatch/postgres:ro
  - &owner owner-password:/run/keelwatch/owner:ro

services:
  secrets:
    <<: *keelwatch
    build: {context: ../.., dockerfile: deploy/Containerfile}
    restart: "no"
    network_mode: none
    user: "0:65532" # New volumes are root's. The others read them through the group.
    entrypoint: [python, /scripts/make_secrets.py, --folder, /run/keelwatch]
    command:
      - kafka,password,password
      - postgres,password,password
      - owner,password,password
      - tokens,password,local
      - ingest,certificate,localhost,127.0.0.1,ingest
      - keys,signing-key,keelwatch/local
      - shore-keys,shore-keys
    volumes:
      - *scripts
      - kafka-password:/run/keelwatch/kafka
      - postgres-password:/run/keelwatch/postgres
      - owner-password:/run/keelwatch/owner
      - tokens:/run/keelwatch/tokens
      - ingest-tls:/run/keelwatch/ingest
      - site-key:/run/keelwatch/keys
      - shore-keys:/run/keelwatch/shore-keys

  kafka:
    <<: *confined
    image: docker.io/apache/kafka:4.4.0
    user: "1000:65532"
    entrypoint: [sh, /scripts/kafka.sh, kafka]
    volumes: [*scripts, *kafka, "kafka:/var/lib/kafka/data"]
    healthcheck: {test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/9092"], interval: 5s, start_period: 2m}
    depends_on: &after-secrets
      secrets: {condition: service_completed_successfully}

  postgres:
    <<: *confined
    image: docker.io/library/postgres:17-bookworm
    user: "999:65532"
    entrypoint: [sh, /scripts/postgres.sh]
    volumes: [*scripts, *postgres, *owner, "postgres:/var/lib/postgresql/data"]
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, owner, -d, keelwatch], interval: 5s, start_period: 2m}
    depends_on: *after-secrets

  setup:
    <<: *keelwatch
    restart: "no"
    command: [service, setup, --no-keys]
    volumes: [*settings, *kafka, *postgres, *owner]
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}

  shore-setup:
    <<: *keelwatch
    restart: "no"
    entrypoint: [sh, -ec]
    command:
      - |
        keelwatch shore setup
        test -s /var/tmp/invitation || keelwatch shore invite local > /var/tmp/invitation
    volumes: [*settings, "shore-keys:/run/shore-keys:ro", "shore:/data", "invitation:/var/tmp"]
    depends_on: *after-secrets

  shore:
    <<: *running
    command: [shore, run, --health, "0.0.0.0:9090"]
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:7443:7443"]
    volumes: [*settings, "shore-keys:/run/shore-keys:ro", "shore:/data"]
    depends_on:
      shore-setup: {condition: service_completed_successfully}

  site:
    <<: *running
    command: [service, site, --health, "0.0.0.0:9090"]
    volumes: [*settings, *kafka, *postgres, *evidence, "invitation:/secrets/shore:ro"]
    depends_on:
      setup: {condition: service_completed_successfully}
      shore-setup: {condition: service_completed_successfully}

  watchdog:
    <<: *running
    command: [service, watchdog, --health, "0.0.0.0:9090"]
    volumes: [*settings, *kafka]

  ingest:
    <<: *running
    command: [service, ingest, --health, "0.0.0.0:9090"]
    ports: ["127.0.0.1:7070:7070"]
    volumes: [*settings, *kafka, *evidence, "tokens:/run/keelwatch/tokens:ro", "ingest-tls:/run/keelwatch/ingest:ro"]

  dehaze:
    <<: *running
    command: [service, dehaze, --health, "0.0.0.0:9090"]
    volumes: [*settings, *kafka, *evidence]

  detect:
    <<: *running
    command: [service, detect, --health, "0.0.0.0:9090"]
    volumes: [*settings, *kafka, *evidence]

  thermal:
    <<: *running
    command: [service, thermal, --health, "0.0.0.0:9090"]
    volumes: [*settings, *kafka]

  dri:
    <<: *running
    command: [service, dri, --health, "0.0.0.0:9090"]
    volumes: [*settings, *kafka]

  incidents:
    <<: *running
    command: [service, incidents, --health, "0.0.0.0:9090"]
    volumes: [*settings, *kafka]

  signer:
    <<: *running
    command: [service, signer, --health, "0.0.0.0:9090"]
    volumes: [*settings, *kafka, *postgres, "site-key:/run/keelwatch/keys:ro"]

volumes:
  kafka:
  postgres:
  evidence:
  shore:
  invitation:
  kafka-password:
  postgres-password:
  owner-password:
  tokens:
  ingest-tls:
  site-key:
  shore-keys:
