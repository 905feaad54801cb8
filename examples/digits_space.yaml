# For train_digits.py.
parameters:
  lr: {type: float, low: 1e-5, high: 1, log: true}
  units: {type: int, low: 8, high: 256, log: true}
  decay: {type: float, low: 1e-6, high: 1, log: true}
  solver: {type: choice, values: [adam, sgd]}
  momentum: {type: float, low: 0, high: 0.99, when: {solver: sgd}}
minimize: [loss]
