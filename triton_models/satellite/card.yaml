layout: keelwatch
labels: [vessel]
thresholds: {vessel: 0.38}
zoom: 1.5
second_look: true
