parameters:
  catalyst: {type: choice, values: [A, B, C]}
  solvent: {type: choice, values: [THF, toluene, dioxane]}
  temperature: {type: int, low: 40, high: 120, step: 5}
  hours: {type: int, low: 1, high: 8}
forbid: [{solvent: THF, temperature: "> 65"}]
maximize: [yield]
results: {yield: {low: 0, high: 100}}
