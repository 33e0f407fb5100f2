defaults: [base, _self_]

name: custom
test_fraction: 0.25  # share of the vehicles, where the data has no split
