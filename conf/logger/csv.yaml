csv: true
