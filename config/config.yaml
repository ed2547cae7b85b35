# The paper's set-up. To change it, put only what differs in a file of your own and run
#   snakemake --cores all --configfile mine.yaml
# Mappings are merged with these and lists replace them. An unknown key or a bad value is an error.

seed: 0
device: cpu  # or cuda; where the methods and the evaluation run
download_from: archive  # or publisher; see data/README.md

datasets: [adult, compas, gmc]
models: [lr, nn]

# `immutable` features may not change. `schedules` replace those under `training`.
# A table of your own also has a `file`: see docs/extending.md.
tables:
  adult:
    immutable: [age, sex]
    schedules:
      lr: {epochs: 100, batch_size: 1024}
      nn: {epochs: 30, batch_size: 1024}
  compas:
    immutable: [age, race, sex]
    schedules:
      lr: {epochs: 25, batch_size: 128}
      nn: {epochs: 25, batch_size: 25}
  gmc:
    immutable: [age]
    schedules:
      lr: {epochs: 50, batch_size: 2048}
      nn: {epochs: 50, batch_size: 2048}

# The width of each ReLU layer. No layers make a logistic regression.
hidden_units:
  lr: []
  nn: [50]

training: {test_share: 0.25, learning_rate: 0.002, epochs: 50, batch_size: 128}

# Plans are made for this target r and noise sigma^2 ...
recourse: {max_invalidation: 0.35, variance: 0.01}
# ... and scored on fresh draws. Table 1's plans are scored under each of these variances.
evaluation:
  draws: 10000
  variances: [0.01, 0.025, 0.05]

# Each method's settings; docs/methods.md lists them all.
methods:
  ar: {grid_step: 0.01, candidates: 150, lime_samples: 5000}
  wachter: {learning_rate: 0.01, cost_weight: 0.01}
  gs: {points_per_shell: 1000, shell_thickness: 0.2}
  expect: {learning_rate: 0.001, cost_weight: 0.01, hinge_weight: 3}
  expect_mc: {learning_rate: 0.001, cost_weight: 0.01, hinge_weight: 3}
  certified: {confidence: 0.99}
  dice: {count: 4, proximity_weight: 0.5, diversity_weight: 1}
  roar: {max_shift: 0.1}
  arar: {radius: 0.1}

# How the correction of `learned` is trained: see CorrectionTraining in solvers/learned/training.py.
correction: {}
# `learned` and `certified` are timed on the test rows, and on those rows repeated to this many.
timing_rows: 10000

# name: path/to/file.py:Class. See docs/extending.md.
own_methods: {}

# Table 1: each method gets the action set that the authors' code gives it.
#   free        no constraints; any method that is not named here
#   unbounded   immutable features stay, and 0/1 features stay whole
#   actionable  that, and every value stays in [0, 1]
published:
  methods: [ar, wachter, gs, expect, expect_mc]
  action_sets: {ar: actionable, gs: unbounded, dice: actionable}

# The actionable table: every method gets the actionable set.
actionable:
  methods: [ar, wachter, gs, expect, expect_mc, certified, learned]

# Cost against rate, in the actionable set.
tradeoff:
  methods: [certified]
  rates: [0.01, 0.05, 0.1, 0.2, 0.35, 0.5]
  variances: [0.01, 0.05]

figure2:
  rows: 2000
  spread: 0.12  # of the points around the two moons
  hidden: [100]
  training: {test_share: 0.25, learning_rate: 0.01, epochs: 60, batch_size: 100}
  people: 4
  learning_rate: 0.005  # of EXPECT; the moons span several units, not [0, 1]
  variance: 0.05
  rates: [0.3, 0.01]  # the paper's r = 0 cannot be met under Gaussian noise

figure3:
  model: nn
  methods: [ar, wachter, gs]
  variance: 0.05

extended:
  seeds: [0, 1, 2, 3, 4]
  further_methods: [dice, roar, arar]
  sweep:
    methods: [expect, certified]
    rates: [0.05, 0.1, 0.2, 0.35]
    variances: [0.01, 0.025, 0.05]

# When one of the paper's claims counts as reproduced.
tolerances:
  ra: 0.05  # from the published recourse accuracy
  air: 0.05  # from a published invalidation rate
  ac_share: 0.25  # from the published average cost, as a share of it
  target: 0.01  # above the target r
  approximation: 0.05  # between Theorem 1 and the sampled rate, on 95% of a network's plans
  standard_errors: 5  # between an exact formula and the sampled rate, on every plan

# `verify` fails on a number that is further than absolute + relative * |reference| from its reference.
verify:
  absolute: 0.01
  relative: 0.03
  count: 2  # takes the place of `absolute` for whole numbers, such as rows without a plan
  # These follow from training in float32, which magnifies rounding. The number replaces both tolerances.
  looser: {l2o/labels.csv: 0.15, l2o/iterations.csv: 0.1, l2o/speedup.csv: 0.1}
  skip: [l2o/convergence.csv, l2o/example.csv]  # the points of figures; other tables sum them up

# Learning to optimize. src/expect_recourse/paper/l2o/settings.py has every setting and its default.
l2o:
  seed: 0
