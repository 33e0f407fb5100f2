defaults: [base, _self_]

name: veriwild
test_size: 3000  # or 5000, 10000
