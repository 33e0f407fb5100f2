defaults: [base, _self_]

name: veri
