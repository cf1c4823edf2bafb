# EfficientDet-D0 for fire and smoke. Its sets are described in docs/model-card.md.
layout: efficientdet
classes: [fire, smoke]
steps: 1500
batch: 12
side: 256
learning_rate: 0.003
sets:
  - {path: fire-photos, share: 24, scale: [0.55, 1.15]}
  - {path: fire-mixed, share: 10, scale: [0.45, 1.0]}
  - {path: fire-smoke-photos, share: 24, scale: [0.45, 1.0], background: {fire: 0.6, smoke: 0.6}}
  - {path: fire-smoke-video, share: 12, scale: [0.5, 1.1], background: {fire: 0.6, smoke: 0.3}}
  - {path: fire-smoke-cctv, share: 3, scale: [0.4, 0.9]}
  - {path: no-fire, share: 14, scale: [0.5, 1.2]}
  - {path: ship-portraits, share: 9, scale: [0.4, 1.0], background: {fire: 1, smoke: 0.5}}
  - {path: shore-cameras, share: 4, scale: [0.5, 1.3]}
