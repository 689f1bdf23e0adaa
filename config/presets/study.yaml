# yaml-language-server: $schema=../schema.json
# The study of docs/study.md. `python -m benchmarks.study` runs each group of models on its own split.
# It spells out what it depends on, so that a new default does not change it.
labels:
  chip_px: 128

network:
  frame: compact
  neck: node_conv
  widths: [16, 24, 32, 48]
  head_px: 1
  log_reflectance: false
  aspp_rates: [2, 4, 6]
  solver: rk4
  solver_steps: 1
  ode_norm: per_stage

training:
  attack: fgsm
  attack_steps: 2
  refresh: gated
  gradual_mix: 0.4
  trades_beta: 6
  # The other degradations are held out of all training.
  degradations: [haze, thin_cloud, shadow, gaussian, salt_and_pepper, gain_offset, speckle, calibration]
  degraded_share: 0
  inland_share: 0
  fixed_norm_share: 0.5
  epochs: 20
  steps_per_epoch: 120
  patience: 1000
  stop_on: miou
  batch_size: 8
  crop_px: 32
  optimiser: adamw
  learning_rate: 0.006
  schedule: one_cycle
  weight_decay: 0.01
  precision: mixed

models:
  neck-none:
    network: {neck: none}
    seeds: &seeds [0, 1, 2]
    training: &cheap {scheme: n_fgsm, epochs: 6, steps_per_epoch: 200, batch_size: 4, crop_px: 64}
  neck-euler_conv: {network: {neck: node_conv, solver: euler}, training: *cheap, seeds: *seeds}
  neck-node_conv: {network: {neck: node_conv}, training: *cheap, seeds: *seeds}
  neck-aspp: {network: {neck: aspp}, training: *cheap, seeds: *seeds}
  neck-euler_aspp: {network: {neck: node_aspp, solver: euler}, training: *cheap, seeds: *seeds}
  neck-node_aspp: {network: {neck: node_aspp}, training: *cheap, seeds: *seeds}
  neck-se: {network: {neck: se}, training: *cheap, seeds: *seeds}
  neck-deep_se_2: {network: {neck: deep_se_2}, training: *cheap, seeds: *seeds}
  neck-deep_se_4: {network: {neck: deep_se_4}, training: *cheap, seeds: *seeds}
  neck-euler_se: {network: {neck: node_se, solver: euler}, training: *cheap, seeds: *seeds}
  neck-node_se: {network: {neck: node_se}, training: *cheap, seeds: *seeds}

  scheme-clean: {training: {scheme: clean}, seeds: *seeds}
  scheme-augmentation: {training: {scheme: augmentation}, seeds: *seeds}
  scheme-synergistic: {training: {scheme: synergistic}, seeds: *seeds}
  # These two run a clean phase first, so each phase has half the updates of the rest.
  scheme-offline: {training: {scheme: offline, epochs: 10}, seeds: *seeds}
  scheme-gradual: {training: {scheme: gradual, epochs: 10}, seeds: *seeds}
  # The same, with the second phase at the rate that the gradual paper has for optical images.
  scheme-offline_slow:
    modality: optical
    training: {<<: &slow {epochs: 10, second_learning_rate: 0.0001}, scheme: offline}
    seeds: *seeds
  scheme-gradual_slow: {modality: optical, training: {<<: *slow, scheme: gradual}, seeds: *seeds}
  # Online FGSM at the budget that gradual has in effect: 0.4 of the sensor's.
  scheme-fgsm_matched: {modality: optical, training: {scheme: online, eps: 0.002}, seeds: *seeds}
  scheme-fgsm_matched-sar: {modality: sar, training: {scheme: online, eps: 0.2}, seeds: *seeds}
  scheme-fgsm_matched-picture: {modality: picture, training: {scheme: online, eps: 0.00627451}, seeds: *seeds}
  scheme-fgsm: {training: {scheme: online}, seeds: *seeds}
  scheme-n_fgsm: {training: {scheme: n_fgsm}, seeds: *seeds}
  scheme-trades: {training: {scheme: trades}, seeds: *seeds}

  resnet-none:
    # A crop is 4 x 4 cells at the neck, so wider dilations would see nothing but padding.
    network: {<<: &resnet {frame: resnet, encoder: resnet50, weights: imagenet, aspp_rates: [1, 2, 3]}, neck: none}
    seeds: &once [0]
    training: &short {scheme: clean, epochs: 1, steps_per_epoch: 150, batch_size: 4, crop_px: 128, learning_rate: 0.001}
  resnet-node_conv: {network: {<<: *resnet, neck: node_conv}, training: *short, seeds: *once}
  resnet-aspp: {network: {<<: *resnet, neck: aspp}, training: *short, seeds: *once}
  resnet-node_aspp: {network: {<<: *resnet, neck: node_aspp}, training: *short, seeds: *once}
  resnet-se: {network: {<<: *resnet, neck: se}, training: *short, seeds: *once}
  resnet-deep_se_2: {network: {<<: *resnet, neck: deep_se_2}, training: *short, seeds: *once}
  resnet-deep_se_4: {network: {<<: *resnet, neck: deep_se_4}, training: *short, seeds: *once}
  resnet-node_se: {network: {<<: *resnet, neck: node_se}, training: *short, seeds: *once}
  resnet-deeplabv3: {network: {<<: *resnet, frame: deeplabv3, neck: none}, training: *short, seeds: *once}
  resnet-unet: {network: {<<: *resnet, frame: unet, neck: none}, training: *short, seeds: *once}

evaluation:
  max_chips: 32
  attacks: [fgsm, sea_quick]
  long_attack_steps: {sea_quick: 30}
  checks: cheap
  sensitivity: false
