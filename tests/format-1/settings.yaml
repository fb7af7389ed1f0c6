# Give this file to `toys run` with --config. What you delete is left to the preset.
experiment: "origins-linear"
preset: "smoke"
seeds: 1

settings:
  # Concepts in each row of Table 1. In the paper preset, it is [3, 4, 5, 6, 7].
  world.concepts: [3]
  # Of each edge among concepts. The paper does not say.
  world.edge_probability: 0.5
  # Conditionals lie in [this, 1 - this].
  world.lowest_probability: 0.3
  # Of hiding each concept. The paper does not say.
  world.mask_probability: 0.5
  # Dimensions; none gives one per concept.
  model.width: "none"
  # Standard deviation at the start. The paper does not say.
  model.init_scale: 0.02
  # For the most concepts; halved for each one fewer. In the paper preset, it is 300000. The paper does not say.
  train.steps: 20
  # Examples per step, in every table.
  train.batch_size: 100
  # SGD's constant rate.
  train.learning_rate: 0.1
  # Label smoothing in the control model.
  control.smoothing: 0.1
  # Concepts in each row of Table 2. In the paper preset, it is [3, 4, 5, 6, 7].
  adam.concepts: []
  # For each row of Table 2. In the paper preset, it is 50000. The paper does not say.
  adam.steps: 4
  # Adam's constant rate.
  adam.learning_rate: 0.001
  # Masks allowed in each row of Table 3. In the paper preset, it is [50, 100].
  masks.pools: []
  # Concepts in Table 3. In the paper preset, it is 10.
  masks.concepts: 3
  # For each row of Table 3. In the paper preset, it is 60000. The paper does not say.
  masks.steps: 4
  # SGD's rate for Table 3; the paper's is 0.1.
  masks.learning_rate: 3.0
  # Concepts in each row of Table 4. In the paper preset, it is [10, 12].
  missing.concepts: []
  # Masks allowed in Table 4. The paper does not say.
  missing.pool: 50
  # Share of tokens kept. The paper does not say.
  missing.token_share: 0.5
  # For each row of Table 4. In the paper preset, it is 30000. The paper does not say.
  missing.steps: 4
  # SGD's rate for Table 4; the paper's is 0.1.
  missing.learning_rate: 3.0
  # Dimensions removed from Table 1's last row and 4's first. In the paper preset, it is [1, 2].
  narrow.fewer: []
