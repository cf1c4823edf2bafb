layout: efficientdet
labels: [fire, smoke]
thresholds: {fire: 0.36, smoke: 0.4}
size_wh: [640, 384]
