# The camera model. Its sets are described in docs/model-card.md.
classes: [vessel, fire, smoke]
steps: 20000
distil: true
sets:
  - {path: fire-photos, share: 10, scale: [0.45, 1.4], background: {vessel: 0.1}}
  - {path: fire-mixed, share: 2.2, scale: [0.35, 1.1], background: {vessel: 0.1}}
  - {path: fire-smoke-photos, share: 6, scale: [0.35, 1.2], background: {vessel: 0.1, fire: 0.6, smoke: 0.6}}
  - {path: fire-smoke-video, share: 4, scale: [0.4, 1.3], background: {vessel: 0.02, fire: 0.6, smoke: 0.3}}
  - {path: fire-smoke-cctv, share: 1, scale: [0.35, 1.1], background: {vessel: 0.3}}
  - {path: dfs-fire-smoke, share: 12, scale: [0.35, 1.3], background: {vessel: 0.1, smoke: 0.7}}
  - {path: web-fire-smoke, share: 1.5, scale: [0.3, 1.2], background: {vessel: 0.1, fire: 0.8, smoke: 0.7}}
  - {path: mixed-fire-smoke, share: 1.3, scale: [0.35, 1.3], background: {vessel: 0.1, smoke: 0.6}}
  - {path: mixed-fire, share: 1.4, scale: [0.35, 1.3], background: {vessel: 0.1}}
  - {path: stills-fire, share: 4, scale: [0.35, 1.3], background: {vessel: 0.1, fire: 0.7}}
  - {path: indoor-fire-frames, share: 0.7, scale: [0.35, 1.3], background: {vessel: 1}}
  - {path: no-fire, share: 2.2, scale: [0.45, 1.6]}
  - {path: no-fire-weather, share: 2.5, scale: [0.45, 1.5], background: {vessel: 0.1}}
  - {path: no-fire-dfs-other, share: 3, scale: [0.45, 1.5], background: {vessel: 0.2}}
  - {path: no-fire-everyday-warm, share: 2, scale: [0.45, 1.6], background: {vessel: 0.3}}
  - {path: no-fire-lamps, share: 0.7, scale: [0.35, 1.1], background: {vessel: 1}}
  - {path: no-fire-workers, share: 0.4, scale: [0.45, 1.5], background: {vessel: 1}}
  - {path: everyday-coco, share: 3, scale: [0.45, 1.2]}
  - {path: thermal-negatives, share: 0.6, scale: [0.5, 1.5]}
  - {path: ship-portraits, share: 6.5, scale: [0.13, 1.25], background: {vessel: 0.6, fire: 1, smoke: 0.3}}
  - {path: seaships, share: 3, scale: [0.25, 1.4], background: {vessel: 0.4, fire: 1, smoke: 0.7}}
  - {path: pixabay-boats, share: 6, scale: [0.2, 1.4], background: {vessel: 0.6, fire: 1, smoke: 0.7}}
  - {path: coco-boats, share: 11, scale: [0.4, 1.4], background: {vessel: 0.8, fire: 0.7, smoke: 0.5}}
  - {path: shore-cameras, share: 6, scale: [0.4, 1.6], native: true, flotilla: true}
  - {path: sooke-tiny-boats, share: 2.5, scale: [0.45, 1.5], native: true, flotilla: true, background: {fire: 1, smoke: 1}}
