# VAMI's pair loss.
images_per_vehicle: 4
pair_weight: 30.0
margin: 1.0
positive_share: 0.25  # 10k positive to 30k negative pairs
