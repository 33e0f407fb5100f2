defaults: [base, _self_]

name: vehicleid
test_size: 800  # or 1600, 2400
