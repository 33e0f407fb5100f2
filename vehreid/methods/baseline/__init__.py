"""The bag of tricks (Luo et al. 2019), written with vehreid's public names alone."""
