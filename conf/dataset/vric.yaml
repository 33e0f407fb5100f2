defaults: [base, _self_]

name: vric
