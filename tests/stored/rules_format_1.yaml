version: 1
ignore: [age]
actionable:
  income: {direction: up, min: 2000, max: 9000, step: 50, scale: 1000}
  debt: {cost: 2}
  schooling: {direction: up, noise: 0, links: {dependents: 0.5}}
  degree: {order: [none, school, college], cost: 3}
  housing: {levels: [own, rent]}
covariance:
  income: {income: 40000, debt: 2}
  debt: {debt: 0.01}
