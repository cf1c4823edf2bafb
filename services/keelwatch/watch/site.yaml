# A Keelwatch site. Try it with `keelwatch check`, and start it with `keelwatch run`.
# Paths are relative to this file. Settings that are commented out show an example or the default.

name: My ship # What alerts call this site.
store: store # The signed log, its key, pictures and clips. Back this folder up.

cameras:
  # Anything that is put into this folder is analysed once. Replace it with your own cameras.
  inbox:
    folder: inbox

  # bow:
  #   url: rtsp://192.0.2.10/stream1   # or http://..., for MJPEG or snapshots
  #   username: viewer
  #   password_file: bow.password      # or password: "in quotes"
  #   role: lookout                    # lookout, deck, machinery_space or car_deck
  #   kind: visible                    # or thermal
  #   fps: 2                           # frames analysed each second
  #   mounting:                        # gives each contact a range and a bearing
  #     height_m: 30                   # of the lens above the water
  #     fov_deg: 60                    # the horizontal field of view
  #     facing_deg: 0                  # clockwise from the bow
  #     tilt_deg: 0                    # below the horizontal
  #   guard_m: 500                     # a vessel this near is an incident
  #   thresholds: {smoke: 0.4}         # by class, the confidence that counts as seen; by default the model's
  #   masks:                           # ignored; in shares of the picture, from its top left corner
  #     forecastle: {box: [0.3, 0.85, 0.7, 1], labels: [vessel]}

  # engine-port:
  #   url: rtsp://192.0.2.11/stream1
  #   role: machinery_space
  #   space: Engine room               # cameras of one space share one fire incident
  #   zones:                           # named in alarms, and suppressed for hot work
  #     workshop: {polygon: [[0, 0.4], [0.35, 0.4], [0.35, 1], [0, 1]]}

# holds:                               # see docs/holds.md
#   bay-14:
#     layout: bay14.yaml
#     readings: bay14-readings         # a folder into which the imagers' files come
#     stowage: stowage.edi             # a BAPLIE plan, so that an alarm names the container

# navigation:                          # own position and heading, and AIS
#   sources:
#     - tcp: 192.0.2.20:10110          # or udp: 0.0.0.0:10110, or file: /dev/ttyUSB0

# alerts:                              # each is retried until it has been taken
#   bridge:
#     webhook: {url: "http://192.0.2.30/alarm", secret_file: webhook.secret}
#   alarm-panel:
#     mqtt: {host: 192.0.2.31, topic: keelwatch/alerts}
#     severity: critical               # the least that is sent
#   master:
#     email: {host: mail.example.com, sender: ship@example.com, to: [master@example.com]}
#     escalated_only: true             # only alarms that nobody has answered

# console:                             # see docs/console.md
#   listen: 127.0.0.1:8090

# uplink:                              # see docs/shore.md
#   shore: shore.example.com:7443
#   token_file: invitation             # from `keelwatch shore invite`; it is used once
#   kbit_s: 256

retention:
  budget_gb: 50 # For pictures and clips. Records always stay.
  routine_days: 30
  incident_days: 730
