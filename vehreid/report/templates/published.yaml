# The published scores that a job's report lists, as fractions: the headline figures of the two
# papers and of fast-reid's model zoo.
- benchmark: {dataset: veri, title: VeRi-776, gallery_sizes: [11579, 2021], headline: true}
  results:
    # The paper does not describe its protocol. It cites that of VeRi's authors, which is this.
    - method: VAMI (Zhou and Shao)
      protocol: image_to_track
      scores: {mAP: 0.5013, rank1: 0.7703, rank5: 0.9082}
    - {method: fast-reid, protocol: image_to_image, scores: {mAP: 0.819, rank1: 0.970}}

- benchmark: {dataset: vehicleid, title: "VehicleID, 800 vehicles", gallery_sizes: [800], headline: true}
  results:
    - {method: VAMI (Zhou and Shao), protocol: vehicleid, scores: {rank1: 0.6312, rank5: 0.8325}}
    - {method: PSA (Yang et al.), protocol: vehicleid, scores: {rank1: 0.804, rank5: 0.947}}
    - {method: fast-reid, protocol: vehicleid, scores: {rank1: 0.866, rank5: 0.979}}

- benchmark: {dataset: vehicleid, title: "VehicleID, 1,600 vehicles", gallery_sizes: [1600]}
  results:
    - {method: VAMI (Zhou and Shao), protocol: vehicleid, scores: {rank1: 0.5287, rank5: 0.7512}}
    - {method: PSA (Yang et al.), protocol: vehicleid, scores: {rank1: 0.795, rank5: 0.921}}
    - {method: fast-reid, protocol: vehicleid, scores: {rank1: 0.829, rank5: 0.96}}

- benchmark: {dataset: vehicleid, title: "VehicleID, 2,400 vehicles", gallery_sizes: [2400]}
  results:
    - {method: VAMI (Zhou and Shao), protocol: vehicleid, scores: {rank1: 0.4734, rank5: 0.7029}}
    - {method: PSA (Yang et al.), protocol: vehicleid, scores: {rank1: 0.763, rank5: 0.889}}
    - {method: fast-reid, protocol: vehicleid, scores: {rank1: 0.806, rank5: 0.939}}
