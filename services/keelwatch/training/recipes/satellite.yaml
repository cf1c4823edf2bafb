# The overhead model. It searches at 1.5 times a scene's resolution. The smallest scales shrink optical chips to about
# 10 m a pixel. Its sets are described in docs/model-card.md.
classes: [vessel]
overhead: true
zoom: 1.5
steps: 6000
side: 256
sets:
  - {path: satellite-optical, share: 40, scale: [0.25, 2.1], native: true}
  - {path: satellite-sar, share: 18, scale: [0.6, 2.0], native: true}
  - {path: satellite-scenes, share: 12, scale: [1.0, 2.4], native: true}
  - {path: planet-ports, share: 9, scale: [0.3, 1.6], native: true}
  - {path: hrsid, share: 15, scale: [0.8, 2.4], native: true}
  - {path: dssdd-dualpol, share: 6, scale: [0.9, 2.4], native: true}
