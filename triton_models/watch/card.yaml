layout: keelwatch
labels: [vessel, fire, smoke]
thresholds: {vessel: 0.32, fire: 0.22, smoke: 0.15}
second_look: true
