app_name: vehreid.run
header: Train VAMI, PSA, the baseline or a method of your own.
footer: ""
template: |
  ${hydra.help.header}

    python -m vehreid.run stage=adversarial
    python -m vehreid.run experiment=strong size=small dataset=custom dataset.root=labels.csv
    python -m vehreid.run -m stage=adversarial model.attention.steps=1,2,3

  == Groups ==
  stage: fnet, attention, gr_pretrain, adversarial, contrastive, psa, baseline
  loss: arcface, circle
  dataset: synthetic, lookalike, custom, veri, vehicleid, veriwild, vric
  size: paper, narrow, small, tiny
  logger: wandb, tensorboard, csv
  experiment: strong, unlabelled, multi_view, single_view, vami_table1, vami_table2, vami_table3, vami_controls, psa_table3, psa_table4

  == Settings, each of which KEY=VALUE overrides ==
  $CONFIG
