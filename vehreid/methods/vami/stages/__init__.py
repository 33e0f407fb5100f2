"""One LightningModule for each of VAMI's five stages."""
