parameters:
  lr: {type: float, low: 1e-3, high: 10, log: true, default: 0.01}
  units: {type: int, low: 4, high: 64, log: true, default: 16}
  momentum: {type: float, low: 0, high: 0.99, default: 0.9}
minimize: [loss]
