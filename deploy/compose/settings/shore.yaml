keys: /run/shore-keys
store: /data/store
uplink: {listen: "0.0.0.0:7443", names: [shore, localhost, 127.0.0.1]}
api: {listen: "0.0.0.0:8080", behind_proxy: true} # compose.yaml publishes it on loopback alone
console: {url: "http://localhost:8080"}
