# 4 hosts far apart in an 8,192-GPU SuperPOD, and paths between them.
kind: superpod
gpus: 8192
rate: 10Mbit
slice: {hosts: 4, placement: scattered, width: 2}
