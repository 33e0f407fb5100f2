"""One LightningModule for each of VAMI's stages."""
