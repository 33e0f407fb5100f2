# The papers' tables. Each row is an ablation in conf/ablation, and the first is the baseline.
# `figures` are mAP, rank-1, rank-5 and rank-20 on VeRi-776, in percent, as the paper prints them.
# `claim` is how the paper says the row stands to the baseline.

vami_table1:
  source: &vami "Zhou and Shao 2018, on VeRi-776. The paper names the image-to-track protocol."
  rows:
    vami: &full {label: VAMI, figures: [50.13, 77.03, 90.82, 97.16]}
    single_view_feature: {label: Single view, claim: worse, figures: [28.64, 63.52, 78.69, 87.13]}
    single_view_pairs: {label: Single view + pair loss, claim: worse, figures: [32.59, 66.21, 80.63, 89.86]}
    no_pairs: {label: "Multi-view, no pair loss", claim: worse, figures: [41.94, 71.51, 85.69, 93.66]}
    regular_objective: {label: Regular objective, claim: worse, figures: [41.59, 74.26, 86.51, 92.55]}
    no_classifiers: {label: No auxiliary classifiers, claim: worse, figures: [33.43, 69.54, 79.34, 88.46]}
    plain_cnn: {label: Plain CNN, claim: worse, figures: [42.89, 72.95, 84.66, 92.82]}
    l2_loss: {label: l2 loss, claim: worse, figures: [34.96, 67.92, 82.60, 91.48]}

vami_table2:
  source: *vami
  rows:
    vami: {<<: *full, label: "VAMI (k = 2, n = 0.3)"}
    no_attention: {label: No attention, claim: worse, figures: [40.12, 69.31, 82.81, 91.34]}
    k1: {label: k = 1, claim: worse, figures: [43.78, 73.86, 88.27, 95.42]}
    k3: {label: k = 3, claim: worse, figures: [45.60, 74.54, 88.31, 95.72]}
    k4: {label: k = 4, claim: worse, figures: [41.05, 70.23, 83.44, 91.90]}
    n10: {label: n = 0.1, claim: worse, figures: [42.33, 71.76, 86.13, 93.94]}
    n20: {label: n = 0.2, claim: worse, figures: [43.25, 73.32, 87.98, 95.10]}
    n40: {label: n = 0.4, claim: worse, figures: [47.68, 75.19, 88.97, 96.04]}
    n50: {label: n = 0.5, claim: worse, figures: [45.54, 74.62, 88.42, 95.68]}
    n60: {label: n = 0.6, claim: worse, figures: [41.59, 71.49, 85.45, 93.30]}

vami_table3:
  source: *vami
  rows:
    vami: *full
    spatio_temporal: {label: VAMI + STR, claim: better, figures: [61.32, 85.92, 91.84, 97.70]}

vami_controls:
  source: *vami
  rows:
    vami: *full
    single_view: {label: "Single view, end to end"}
    pointwise: {label: 1x1 convolution for attention and G_f}

psa_table3:
  source: &psa "Yang et al., on VeRi-776, image-to-image. Only its text was at hand, not its tables."
  rows:
    psa: {label: PSA}
    psa_no_triplet: {label: No triplet loss, claim: worse}

psa_table4:
  source: *psa
  rows:
    psa: {label: "PSA (regions max, global mean)"}
    psa_region_mean: {label: "Regions mean, global mean", claim: worse}
    psa_whole_max: {label: "Regions max, global max", claim: worse}
    psa_swapped_pooling: {label: "Regions mean, global max", claim: worse}
