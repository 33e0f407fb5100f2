accelerator: auto  # or cpu, cuda
devices: auto  # all visible GPUs, or one CPU process
precision: auto  # the fastest that the hardware has; or 32-true, bf16-mixed, 16-mixed
compile: auto  # long stages on a GPU; or true, false
