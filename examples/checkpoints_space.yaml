# For train_with_checkpoints.py.
parameters:
  lr: {type: float, low: 1e-5, high: 1, log: true}
  units: {type: int, low: 8, high: 256, log: true}
  dropout: {type: float, low: 0, high: 0.7}
  epochs: {type: int, low: 2, high: 18, fidelity: true}
minimize: [loss]
