sites:
  - origin: keelwatch/local
    key_file: /run/keelwatch/keys/signing.key
    token_file: /run/keelwatch/tokens/local
    name: Local site
    uplink: {shore: "shore:7443", token_file: /secrets/shore/invitation, kbit_s: 100000}
    # cameras:
    #   deck: {url: "rtsp://192.0.2.10/stream1", role: deck}
database:
  url: postgresql://keelwatch@postgres/keelwatch
  password_file: /run/keelwatch/postgres/password
  owner: {url: "postgresql://owner@postgres/keelwatch", password_file: /run/keelwatch/owner/password}
evidence: {folder: /data}
kafka:
  servers: ["kafka:9092"]
  sasl: {username: keelwatch, password_file: /run/keelwatch/kafka/password}
ingest:
  listen: 0.0.0.0:7070
  tls: {certificate: /run/keelwatch/ingest/tls.crt, key: /run/keelwatch/ingest/tls.key}
