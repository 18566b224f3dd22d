# A small PyTorch model that restarts from checkpoints. It needs the gloo extra.
kind: train
size: 256KiB            # the gradient
compute: 20ms
recovery: restart       # also: spare, elastic
checkpoint: sync        # also: async, memory, none
checkpoint_every: 20    # steps
stall_limit: 3s
