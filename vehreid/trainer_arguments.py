"""The arguments of Lightning's Trainer that leave a job's result as it is."""

WITHOUT_EFFECT = {
    "default_root_dir",
    "detect_anomaly",
    "enable_autolog_hparams",
    "enable_model_summary",
    "enable_progress_bar",
    "inference_mode",
    "limit_predict_batches",
    "limit_test_batches",
    "log_every_n_steps",
    "num_sanity_val_steps",
    "profiler",
    "suggest_integrations",
}
